#include "cli/results/ports.h"

#include <nlohmann/json.hpp>

#include "cli/terminal/text.h"

namespace octavo::cli {
namespace {

Layout guessed_layout(const TensorInfo& input) {
  return input.layout.empty() ? guess_layout(input) : Layout();
}

std::string describe_port(const TensorInfo& info, const Layout& guess = {}) {
  Strings parts = {to_string(info)};
  if (!info.layout.empty()) parts.push_back("layout " + info.layout.to_string());
  if (!guess.empty()) parts.push_back("layout " + guess.to_string() + " (guessed)");
  if (info.scale != 0)
    parts.push_back(fmt::format("scale {:.6g}, zero point {}", info.scale, info.zero_point));
  return wrapped("  ", fmt::format("{}: {}", info.name, joined(parts)), 4);
}

Json dimension_json(const Dimension& dimension) {
  if (!dimension.dynamic()) return dimension.size;
  return dimension.name.empty() ? Json() : Json(dimension.name);
}

Json port_json(const TensorInfo& info, const Layout& guess = {}) {
  Json json = {{"name", info.name},
               {"dtype", name_of(info.dtype)},
               {"shape", info.shape ? Json(json_array(*info.shape, dimension_json)) : Json()},
               {"layout", info.layout.empty() ? Json() : Json(info.layout.to_string())}};
  if (!guess.empty()) json["guessed_layout"] = guess.to_string();
  if (info.scale != 0) json.update({{"scale", info.scale}, {"zero_point", info.zero_point}});
  return json;
}

}  // namespace

std::string describe_ports(const Model& model) {
  std::string text = "Inputs:\n";
  for (const TensorInfo& input : model.inputs()) {
    text += describe_port(input, guessed_layout(input));
    const std::optional<ImageOptions> image = model.image_options(input.name);
    if (!image) continue;
    Strings options;
    for (const auto& [key, value] : *image) options.push_back(fmt::format("{}={}", key, value));
    text += wrapped("    images: ", options.empty() ? "the defaults" : joined(options, " "), 6);
  }
  text += "Outputs:\n";
  for (const TensorInfo& output : model.outputs()) text += describe_port(output);
  return text;
}

Json inputs_json(const Model& model) {
  return json_array(model.inputs(), [&](const TensorInfo& input) {
    Json json = port_json(input, guessed_layout(input));
    if (const auto image = model.image_options(input.name)) json["preprocessing"] = *image;
    return json;
  });
}

Json outputs_json(const Model& model) {
  return json_array(model.outputs(), [](const TensorInfo& output) { return port_json(output); });
}

}  // namespace octavo::cli
