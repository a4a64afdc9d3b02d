#include "bench/profile/picture.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/shape.h"
#include "base/text.h"
#include "render/escaping.h"
#include "render/graph_layout.h"

namespace octavo {
namespace {

using drawing::Point;

// A step's box has a cell for each quantity, shaded from the model's lowest value to its highest.
struct Quantity {
  std::string_view unit;
  std::string_view meaning;
  int decimals;
  std::array<int, 3> colour;
  double (*of)(const LayerProfile&);
};

constexpr std::array<Quantity, 3> kQuantities = {{
    {"MFLOP", "work", 1, {86, 190, 235}, [](const LayerProfile& l) { return l.mflops; }},
    {"GB/s", "bandwidth", 1, {205, 155, 240}, [](const LayerProfile& l) { return l.gb_per_s(); }},
    {"ms", "time", 3, {255, 165, 60}, [](const LayerProfile& l) { return l.time_ms; }},
}};

constexpr std::string_view kInk = "#1f2933";
constexpr std::string_view kLine = "#7b8794";
constexpr std::string_view kAlarm = "#c62828";

// One box. Its strings have been through visible_text(), but are not yet escaped for DOT or SVG.
struct Card {
  std::string title;
  std::string detail;
  std::string tooltip;
  const LayerProfile* layer = nullptr;  // Null for an input or output.
  std::array<std::string, kQuantities.size()> cells;
  std::array<std::string, kQuantities.size()> colours;
};

struct Picture {
  std::string summary;
  std::vector<Card> cards;
  std::vector<drawing::Edge> edges;
};

std::string shade(const Quantity& quantity, double depth) {
  std::string colour = "#";
  for (const int full : quantity.colour) {
    colour += fmt::format("{:02x}", 255 - static_cast<int>(depth * (255 - full)));
  }
  return colour;
}

// Cuts a long name at the front, between two characters, because names differ mostly at the end.
std::string short_name(const std::string& text) {
  constexpr size_t kMaxBytes = 38;
  if (text.size() <= kMaxBytes) return text;
  size_t start = text.size() - kMaxBytes + 1;
  while ((static_cast<unsigned char>(text[start]) & 0xc0) == 0x80) ++start;
  return "…" + text.substr(start);
}

Card port_card(const PortProfile& port) {
  const std::string name = visible_text(port.name);
  return {.title = short_name(name), .detail = to_string(port.shape), .tooltip = name};
}

Card step_card(const LayerProfile& layer) {
  const std::string name = visible_text(layer.name.empty() ? layer.op : layer.name);
  const std::string kernel = layer.reference() ? "reference " + layer.op : layer.kernel;
  const std::string fused = layer.fused.empty() ? "" : " + " + join(layer.fused, " + ");
  return {
      .title = short_name(name),
      .detail =
          visible_text(fmt::format("{} {} {}", kernel, layer.precision, to_string(layer.shape))),
      .tooltip = fmt::format("{}{}: {:.1f}% of the time", name, visible_text(fused), layer.share),
      .layer = &layer};
}

void fill_cells(const Profile& profile, size_t cell, std::vector<Card>& cards) {
  const Quantity& quantity = kQuantities[cell];
  const auto [min, max] = std::ranges::minmax_element(profile.layers, {}, quantity.of);
  for (Card& card : cards) {
    if (card.layer == nullptr) continue;
    const double value = quantity.of(*card.layer);
    const double range = quantity.of(*max) - quantity.of(*min);
    card.cells[cell] = fmt::format("{:.{}f} {}", value, quantity.decimals, quantity.unit);
    card.colours[cell] = shade(quantity, range > 0 ? (value - quantity.of(*min)) / range : 0);
  }
}

Picture picture_of(const Profile& profile) {
  Picture picture;
  picture.summary = fmt::format(
      "{:.3f} ms, {:.1f} MFLOP, {:.1f} GFLOP/s, {:.0f}% of the limit ({} {}, {})", profile.time_ms,
      profile.mflops, profile.gflops(), 100 * profile.of_limit, profile.engine.threads,
      profile.engine.threads == 1 ? "thread" : "threads", profile.engine.isa);
  auto& [summary, cards, edges] = picture;
  const size_t first_step = profile.inputs.size();
  for (const PortProfile& input : profile.inputs) {
    for (const size_t step : input.steps) edges.push_back({cards.size(), first_step + step});
    cards.push_back(port_card(input));
  }
  for (const LayerProfile& layer : profile.layers) {
    for (const size_t step : layer.inputs) edges.push_back({first_step + step, cards.size()});
    cards.push_back(step_card(layer));
  }
  for (const PortProfile& output : profile.outputs) {
    for (const size_t step : output.steps) edges.push_back({first_step + step, cards.size()});
    cards.push_back(port_card(output));
  }
  for (size_t cell = 0; cell < kQuantities.size(); ++cell) fill_cells(profile, cell, cards);
  return picture;
}

// Escapes a quoted string of DOT, in which Graphviz reads backslash codes and HTML entities.
std::string dot_text(std::string_view visible) {
  std::string text;
  for (const char c : visible) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
    if (c == '&') text += "amp;";
  }
  return text;
}

constexpr drawing::Size kStepSize = {288, 62};
constexpr drawing::Size kPortSize = {288, 42};
constexpr double kCellHeight = 20;

std::string svg_cell(Point corner, double width, std::string_view colour, std::string_view text) {
  return fmt::format(
      R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}" fill="{}" stroke="#d9dee3"/>)"
      R"(<text x="{:.1f}" y="{:.1f}">{}</text>)",
      corner.x, corner.y, width, kCellHeight, colour, corner.x + width / 2, corner.y + 14, text);
}

std::string svg_card(const Card& card, Point centre) {
  const auto [width, height] = card.layer != nullptr ? kStepSize : kPortSize;
  const bool flagged = card.layer != nullptr && card.layer->reference();
  std::string svg =
      fmt::format(R"svg(<g transform="translate({:.1f} {:.1f})"><title>{}</title>)svg",
                  centre.x - width / 2, centre.y - height / 2, escaped_markup(card.tooltip));
  for (size_t cell = 0; card.layer != nullptr && cell < kQuantities.size(); ++cell) {
    const double cell_width = width / kQuantities.size();
    svg += svg_cell({cell_width * static_cast<double>(cell), height - kCellHeight}, cell_width,
                    card.colours[cell], card.cells[cell]);
  }
  return svg +
         fmt::format(R"(<rect width="{0}" height="{1}" rx="{2}" fill="{3}" pointer-events="all" )"
                     R"(stroke="{4}"/><text x="{5}" y="17" font-weight="bold">{6}</text>)"
                     R"(<text x="{5}" y="33" fill="{7}">{8}</text></g>)"
                     "\n",
                     width, height, card.layer != nullptr ? 2 : height / 2,
                     card.layer != nullptr ? "none" : "#eef1f4", flagged ? kAlarm : kLine,
                     width / 2, escaped_markup(card.title), flagged ? kAlarm : kInk,
                     escaped_markup(card.detail));
}

std::string svg_edge(const std::vector<Point>& path) {
  std::string data = fmt::format("M{:.1f} {:.1f}", path[0].x, path[0].y);
  for (size_t i = 1; i < path.size(); ++i) {
    data += fmt::format("C{0:.1f} {1:.1f} {2:.1f} {1:.1f} {2:.1f} {3:.1f}", path[i - 1].x,
                        (path[i - 1].y + path[i].y) / 2, path[i].x, path[i].y);
  }
  return fmt::format(R"(<path d="{}" fill="none" stroke="{}"/>)"
                     R"(<path d="M{:.1f} {:.1f}l-4 -6h8z" fill="{}"/>)"
                     "\n",
                     data, kLine, path.back().x, path.back().y, kLine);
}

}  // namespace

std::string profile_dot(const Profile& profile) {
  const Picture picture = picture_of(profile);
  std::string dot = fmt::format(
      "digraph profile {{\n  label=\"{}\\nThe darker a step, the more time it takes.\";\n"
      "  labelloc=t;\n  fontname=Helvetica;\n"
      "  node [shape=box, style=filled, fontname=Helvetica, fontsize=11];\n",
      dot_text(picture.summary));
  for (size_t i = 0; i < picture.cards.size(); ++i) {
    const Card& card = picture.cards[i];
    dot += fmt::format(R"(  n{} [label="{}\n{})", i, dot_text(card.title), dot_text(card.detail));
    if (card.layer == nullptr) {
      dot += "\", shape=ellipse];\n";
      continue;
    }
    dot += fmt::format("\\n{}\", fillcolor=\"{}\", color=\"{}\"];\n",
                       join({card.cells.begin(), card.cells.end()}, ", "), card.colours.back(),
                       card.layer->reference() ? kAlarm : kLine);
  }
  for (const auto [from, to] : picture.edges) dot += fmt::format("  n{} -> n{};\n", from, to);
  return dot + "}\n";
}

std::string profile_svg(const Profile& profile) {
  constexpr double kMargin = 20;
  constexpr double kHeader = 84;
  constexpr double kMinWidth = 520;
  const Picture picture = picture_of(profile);
  std::vector<drawing::Size> sizes;
  for (const Card& card : picture.cards)
    sizes.push_back(card.layer != nullptr ? kStepSize : kPortSize);
  const drawing::GraphLayout layout = drawing::lay_out(sizes, picture.edges);
  const double width = std::max(layout.size.width, kMinWidth) + 2 * kMargin;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
      R"(viewBox="0 0 {0:.0f} {1:.0f}" font-family="Helvetica, Arial, sans-serif" font-size="11" )"
      R"(text-anchor="middle" fill="{2}"><rect width="100%" height="100%" fill="white"/>)"
      R"(<text x="{3:.1f}" y="28" font-size="13" font-weight="bold">{4}</text>)"
      "\n",
      width, kHeader + layout.size.height + kMargin, kInk, width / 2,
      escaped_markup(picture.summary));
  constexpr double kLegendWidth = 130;
  Point legend = {(width - kLegendWidth * kQuantities.size()) / 2, 42};
  for (const Quantity& quantity : kQuantities) {
    svg += svg_cell(legend, kLegendWidth, shade(quantity, 1),
                    fmt::format("the most {}", quantity.meaning));
    legend.x += kLegendWidth;
  }
  svg += fmt::format("\n<g transform=\"translate({:.1f} {})\">\n", (width - layout.size.width) / 2,
                     kHeader);
  for (const std::vector<Point>& path : layout.paths) svg += svg_edge(path);
  for (size_t i = 0; i < picture.cards.size(); ++i) {
    svg += svg_card(picture.cards[i], layout.centres[i]);
  }
  return svg + "</g></svg>\n";
}

}  // namespace octavo
