#include "report/page.h"

#include <algorithm>
#include <cmath>

#include "base/strided_copy.h"
#include "data/images/image.h"
#include "data/images/resize.h"
#include "render/graph_layout.h"
#include "render/markup.h"

namespace octavo {

extern const char* const kPageTemplate;

namespace {

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    uint32_t bits = 0;
    for (size_t j = 0; j < group.size(); ++j)
      bits |= static_cast<uint8_t>(group[j]) << (16 - 8 * j);
    for (size_t j = 0; j < 4; ++j)
      text += j > group.size() ? '=' : kDigits[bits >> (18 - 6 * j) & 63];
  }
  return text;
}

JsonText to_json(const drawing::Point& point) {
  return std::vector{std::round(point.x), std::round(point.y)};
}

}  // namespace

std::string render_page(const std::string& title, const JsonText& data) {
  std::string page = kPageTemplate;
  const auto fill = [&](std::string_view slot, const std::string& text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  // From the back, so that no slot is ever looked for in the user's text.
  fill("{{data}}", data.encoded());
  fill("{{title}}", escaped_markup(title));
  return page;
}

JsonText graph_picture(const std::vector<Ints>& inputs) {
  constexpr drawing::Size kNode = {196, 36};
  std::vector<drawing::Edge> edges;
  for (size_t to = 0; to < inputs.size(); ++to) {
    for (const int64_t from : inputs[to]) edges.push_back({static_cast<size_t>(from), to});
  }
  const drawing::GraphLayout layout = drawing::lay_out(std::vector(inputs.size(), kNode), edges);
  const auto points = [](const std::vector<drawing::Point>& all) {
    return JsonText::list(all, to_json);
  };
  return JsonText::object({{"node_width", kNode.width},
                           {"node_height", kNode.height},
                           {"width", layout.size.width},
                           {"height", layout.size.height},
                           {"centres", points(layout.centres)},
                           {"paths", JsonText::list(layout.paths, points)}});
}

namespace {

std::string resized_url(const Tensor& image, const ResizeAxis& rows, const ResizeAxis& columns) {
  const Tensor small =
      resize_image(image, rows, columns, Interpolation::kBilinear, ResizeStyle::kPillow);
  const Shape colour = {rows.count, columns.count, 3};
  return "data:image/png;base64," + base64(encode_png(gather_strided(
                                        small, colour, broadcast_strides(small.shape(), colour))));
}

}  // namespace

std::string preview_url(const Tensor& image) {
  constexpr int64_t kLongerSide = 320;
  const int64_t longer = std::max({image.shape()[0], image.shape()[1], kLongerSide});
  const auto whole = [&](int64_t extent) {
    const int64_t side = std::max<int64_t>(1, extent * kLongerSide / longer);
    return ResizeAxis{0, extent, side, 0, side};
  };
  return resized_url(image, whole(image.shape()[0]), whole(image.shape()[1]));
}

std::string thumbnail_url(const Tensor& image) {
  constexpr int64_t kSide = 112;
  const int64_t square = std::min(image.shape()[0], image.shape()[1]);
  const int64_t side = std::min(square, kSide);
  const auto middle = [&](int64_t extent) {
    return ResizeAxis{(extent - square) / 2, square, side, 0, side};
  };
  return resized_url(image, middle(image.shape()[0]), middle(image.shape()[1]));
}

}  // namespace octavo
