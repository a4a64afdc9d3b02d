#include "formats/openvino/document.h"

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/common/metadata/model_info.h"

namespace octavo::openvino {
namespace {

// Splits a list of tensor names at its commas. A backslash marks a comma that belongs to a name.
Strings parse_names(std::string_view text) {
  Strings names(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\\,")) {
      names.back() += text[++i];
    } else if (text[i] == ',') {
      names.emplace_back();
    } else {
      names.back() += text[i];
    }
  }
  std::erase(names, "");
  for (const std::string& name : names) limits::kNameBytes.check(name.size(), "a tensor's name");
  return names;
}

// "[N,C,H,W]" becomes "NCHW". Longer names of axes keep the brackets.
std::string layout_of(const pugi::xml_node& owner) {
  const pugi::xml_node entry = owner.child("rt_info").find_child_by_attribute("name", "layout");
  const std::string_view text = entry.attribute("layout").value();
  limits::kNameBytes.check(text.size(), "a layout");
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  std::string letters;
  for (const std::string_view axis : split(text.substr(1, text.size() - 2), ',')) {
    if (axis.size() != 1 && axis != "...") return std::string(text);
    letters += axis;
  }
  return letters == "..." ? "" : letters;
}

std::vector<PortText> parse_ports(const pugi::xml_node& layer, const char* side) {
  const std::string shared_layout = layout_of(layer);
  std::vector<PortText> ports;
  for (const pugi::xml_node& node : layer.child(side).children("port")) {
    PortText& port = ports.emplace_back();
    port.id = node.attribute("id").as_llong(-1);
    port.names = parse_names(node.attribute("names").value());
    for (const pugi::xml_node& dim : node.children("dim")) {
      port.dims.push_back(parse_dim(trim(dim.child_value())));
    }
    port.layout = layout_of(node);
    if (port.layout.empty()) port.layout = shared_layout;
  }
  return ports;
}

std::vector<Body> parse_bodies(const pugi::xml_node& layer, int depth);

LayerText parse_layer(const pugi::xml_node& node, int depth) {
  LayerText layer;
  layer.id = node.attribute("id").as_llong(-1);
  layer.name = node.attribute("name").value();
  limits::kNameBytes.check(layer.name.size(), "its name");
  layer.type = node.attribute("type").value();
  const std::string_view version = node.attribute("version").value();
  if (version.starts_with("opset")) {
    std::from_chars(version.data() + 5, version.data() + version.size(), layer.opset);
  }
  for (const pugi::xml_attribute& attribute : node.child("data").attributes()) {
    if (trim(attribute.value()).empty()) continue;
    for (const std::string_view part : split(attribute.value(), ',')) {
      layer.data.add(attribute.name(), std::string(trim(part)));
    }
  }
  layer.inputs = parse_ports(node, "input");
  layer.outputs = parse_ports(node, "output");
  layer.result_names = parse_names(node.attribute("output_names").value());
  layer.bodies = parse_bodies(node, depth + 1);
  return layer;
}

size_t port_index(const LayerText& layer, const std::vector<PortText>& ports, int64_t id) {
  // Ports are numbered in order as a rule, and a Concat may have many.
  if (!ports.empty()) {
    const uint64_t position = static_cast<uint64_t>(id) - static_cast<uint64_t>(ports[0].id);
    if (position < ports.size() && ports[position].id == id) return position;
  }
  const auto found = std::ranges::find(ports, id, &PortText::id);
  if (found == ports.end())
    fail("an edge names port {} of layer '{}', which has none", id, layer.name);
  return found - ports.begin();
}

void connect(std::vector<LayerText>& layers, const pugi::xml_node& edges) {
  constexpr size_t kNone = SIZE_MAX;
  std::map<int64_t, size_t> by_id;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!by_id.emplace(layers[i].id, i).second) fail("two layers have the id {}", layers[i].id);
    layers[i].sources.assign(layers[i].inputs.size(), {kNone, 0});
  }
  for (const pugi::xml_node& edge : edges.children("edge")) {
    const auto number = [&](const char* name) { return edge.attribute(name).as_llong(-1); };
    const auto layer_at = [&](const char* end) {
      const auto found = by_id.find(number(end));
      if (found == by_id.end()) fail("an edge names layer {}, which does not exist", number(end));
      return found->second;
    };
    const size_t from = layer_at("from-layer");
    LayerText& to = layers[layer_at("to-layer")];
    to.sources[port_index(to, to.inputs, number("to-port"))] = {
        from, port_index(layers[from], layers[from].outputs, number("from-port"))};
  }
  for (const LayerText& layer : layers) {
    if (std::ranges::count(layer.sources, kNone, &Source::layer) > 0) {
      fail("an input of layer '{}' has no edge", layer.name);
    }
  }
}

std::vector<LayerText> parse_layers(const pugi::xml_node& owner, int depth) {
  limits::kNesting.check(depth, "the bodies nest too deeply");
  std::vector<LayerText> layers;
  for (const pugi::xml_node& node : owner.child("layers").children("layer")) {
    layers.push_back(at_place(fmt::format("layer '{}'", node.attribute("name").value()),
                              [&] { return parse_layer(node, depth); }));
  }
  connect(layers, owner.child("edges"));
  return layers;
}

std::vector<Body> parse_bodies(const pugi::xml_node& layer, int depth) {
  std::vector<Body> bodies;
  for (const std::string prefix : {"", "then_", "else_"}) {
    const pugi::xml_node node = layer.child((prefix + "body").c_str());
    if (node.empty()) continue;
    Body& body = bodies.emplace_back();
    body.layers = parse_layers(node, depth);
    for (const std::string& list : {prefix + "port_map", prefix + "back_edges"}) {
      for (const pugi::xml_node& link : layer.child(list.c_str()).children()) {
        TextFields& fields = body.links.add_group(link.name());
        for (const pugi::xml_attribute& one : link.attributes())
          fields.add(one.name(), one.value());
      }
    }
  }
  return bodies;
}

// The original model's own entries, and the class labels.
std::map<std::string, std::string> parse_metadata(const pugi::xml_node& info) {
  std::map<std::string, std::string> metadata;
  for (const pugi::xml_node& entry : info.child("framework").children()) {
    const pugi::xml_attribute value = entry.attribute("value");
    if (!value.empty()) metadata[entry.attribute("name").as_string(entry.name())] = value.value();
  }
  const pugi::xml_node model = info.child("model_info");
  pugi::xml_node labels = model.child("labels");
  if (labels.empty()) labels = model.find_child_by_attribute("name", "labels");
  std::string names(trim(labels.attribute("value").value()));
  std::ranges::replace(names, ' ', '\n');
  if (!names.empty()) metadata[kClassNamesKey] = names;
  return metadata;
}

}  // namespace

Dim parse_dim(std::string_view text) {
  if (text == "?" || text == "-1" || text.find("..") != std::string_view::npos) return {};
  const int64_t extent = decode_number<int64_t>(text).value_or(-1);
  if (extent < 0) fail("'{}' is not a dimension", text);
  return extent;
}

Document parse_document(std::string_view text) {
  limits::kTextBytes.check(text.size(), "the XML file");
  pugi::xml_document xml;
  if (const pugi::xml_parse_result result = xml.load_buffer(text.data(), text.size()); !result) {
    const std::string_view before = text.substr(0, result.offset);
    fail("line {}: the XML is damaged: {}", std::ranges::count(before, '\n') + 1,
         lower_case(result.description()));
  }
  const pugi::xml_node net = xml.child("net");
  if (net.empty()) fail("it is XML, but not an OpenVINO model: it has no <net>");
  const int version = net.attribute("version").as_int();
  if (version != 10 && version != 11) {
    unsupported(
        "IR version {} is not supported, only 10 and 11; convert the original model again "
        "with OpenVINO 2020 or later",
        version);
  }
  if (!net.child("pre-process").first_child().empty()) {
    unsupported("its <pre-process> section is not supported; remove it and give `mean` instead");
  }
  return {parse_layers(net, 0), parse_metadata(net.child("rt_info"))};
}

}  // namespace octavo::openvino
