// Recipes are written by hand rather than by yaml-cpp's emitter, for the layout and the comments.
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <concepts>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "quant/recipe/recipe.h"
#include "quant/recipe/words.h"

namespace octavo::quant {
namespace {

template <class T>
std::string to_base64(std::span<const T> items) {
  return '"' +
         YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(items.data()),
                            items.size_bytes()) +
         '"';
}

// YAML's strings are Unicode, so a name that is not valid Unicode is written as binary.
std::string quoted(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::EscapeNonAscii << YAML::DoubleQuoted << text;
  std::string escaped = emitter.c_str();
  if (escaped == '"' + text + '"' || YAML::Load(escaped).Scalar() == text) return escaped;
  return "!!binary " + to_base64(std::span(text));
}

std::string quoted_list(Strings names) {
  for (std::string& name : names) name = quoted(name);
  return "[" + join(names, ", ") + "]";
}

// Writes every digit, and the decimal point that YAML 1.1 requires in a float.
std::string number(std::floating_point auto value) {
  std::string text = fmt::format("{}", value);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string pair(float low, float high) {
  return fmt::format("[{}, {}]", number(low), number(high));
}

// A row for each octave: where it starts, and the counts of its bins.
std::string rows_of(const BinCounts& counts) {
  std::map<uint32_t, Strings> octaves;
  for (const auto& [bin, count] : counts) {
    Strings& row = octaves[bin - bin % kBinsPerOctave];
    row.resize(bin % kBinsPerOctave, "0");
    row.push_back(std::to_string(count));
  }
  std::string text = octaves.empty() ? " []" : "";
  for (const auto& [first, row] : octaves)
    text += fmt::format("\n      - [{}, \"{}\"]", number(inner_edge(first)), join(row, " "));
  return text;
}

std::string top_k_text(std::string_view side, const TopK& top_k) {
  std::vector<uint8_t> counts;
  Floats maxima;
  for (const Floats& channel : top_k.maxima()) {
    counts.push_back(static_cast<uint8_t>(channel.size()));
    maxima.insert(maxima.end(), channel.begin(), channel.end());
  }
  if (maxima.empty()) counts.clear();
  return fmt::format(
      "    {}:\n      floor: {}\n      counts: {}\n      reaches: {}\n      peaks:{}\n", side,
      number(top_k.floor()), to_base64<uint8_t>(counts), to_base64<float>(maxima),
      rows_of(top_k.peaks()));
}

std::string heading(const Recipe& recipe) {
  std::string text = fmt::format(
      "# A recipe for quantizing one model with Octavo. All before 'statistics' may be edited.\n"
      "version: 1\nfingerprint: \"{:016x}\"\ntarget: {}\nscheme: {}\nmethod: {}\n",
      recipe.fingerprint, word_for(recipe.choices.target), word_for(recipe.choices.scheme),
      word_for(recipe.rule.method));
  if (recipe.rule.threshold) text += fmt::format("threshold: {}\n", *recipe.rule.threshold);
  text += "\npreprocessing:\n";
  for (const auto& [input, options] : recipe.preprocessing) {
    text += fmt::format("- input: {}\n", quoted(input));
    for (const auto& [key, value] : options) text += fmt::format("  {}: {}\n", key, quoted(value));
  }
  return text;
}

std::string layer_line(const std::string& name, const LayerChoice& layer) {
  std::string text = fmt::format("- {{name: {}, precision: {}, per_channel: {}", quoted(name),
                                 word_for(layer.precision), layer.per_channel);
  if (layer.int16_depth != LayerChoice::kMeasuredDepth)
    text += fmt::format(", span: {}", layer.int16_depth);
  if (layer.weight_limit != 0) text += ", weight_limit: " + number(layer.weight_limit);
  if (!layer.reason.empty()) text += ", reason: " + quoted(layer.reason);
  return text + "}\n";
}

std::string layers(const Recipe& recipe) {
  Strings names = recipe.layer_order;
  const std::set<std::string> ordered(names.begin(), names.end());
  for (const auto& entry : recipe.choices.layers) {
    if (!ordered.contains(entry.first)) names.push_back(entry.first);
  }
  std::string text = "\n# Precisions: int8, int16, fp16 or fp32.\nlayers:\n";
  for (const std::string& name : names) text += layer_line(name, recipe.choices.layer(name));
  return text;
}

std::string tensors(const Recipe& recipe) {
  std::string text =
      "\n# Bits: 8 or 16. A range that you change is used exactly as it is.\ntensors:\n";
  const auto add = [&](const std::string& name, const TensorChoice& choice) {
    text += fmt::format("- {{name: {}, range: {}, bits: {}}}\n", quoted(name),
                        pair(choice.low, choice.high), choice.bits);
  };
  std::map<std::string, TensorChoice> others = recipe.choices.tensors;
  for (size_t group = 0; group < recipe.chosen.size(); ++group) {
    const Strings& names = recipe.statistics.groups[group];
    add(names.front(), choice_for_group(recipe, group));
    for (const std::string& name : names) others.erase(name);
  }
  for (const auto& [name, choice] : others) add(name, choice);
  return text;
}

std::string tuning(const Tuning& changes) {
  if (changes.empty()) return "";
  std::string text =
      "\n# What 'octavo tune' changed, after the weights were fitted to the settings above.\n"
      "# A tensor's ends are in units of the width of its untuned range.\ntuning:\n";
  text += fmt::format("  refit: {}\n  layers:\n", changes.refit);
  for (const auto& [name, layer] : changes.layers) text += "  " + layer_line(name, layer);
  text += "  tensors:\n";
  for (const auto& [name, range] : changes.tensors) {
    text += fmt::format("  - {{name: {}, low: {}, high: {}}}\n", quoted(name), number(range.low),
                        number(range.high));
  }
  return text;
}

std::string statistics(const Recipe& recipe) {
  std::string text =
      fmt::format("\nstatistics:\n  samples: {}\n  sample_keys: {}\n  groups:\n",
                  recipe.statistics.samples, to_base64<uint64_t>(recipe.sample_keys));
  for (size_t group = 0; group < recipe.chosen.size(); ++group) {
    const auto& [range, basis] = recipe.chosen[group];
    text += fmt::format("  - {{tensors: {}, chosen: {}, basis: {}}}\n",
                        quoted_list(recipe.statistics.groups[group]), pair(range.low, range.high),
                        quoted(basis));
  }
  text += "  tensors:\n";
  for (const auto& [name, tensor] : recipe.statistics.tensors) {
    text += fmt::format(
        "  - name: {}\n    extremes: {}\n    histogram:{}\n    channel_lows: {}\n"
        "    channel_highs: {}\n",
        quoted(name), pair(tensor.histogram.low(), tensor.histogram.high()),
        rows_of(tensor.histogram.counts()), to_base64<float>(tensor.channel_lows),
        to_base64<float>(tensor.channel_highs));
    text += top_k_text("below", tensor.below);
    text += top_k_text("above", tensor.above);
  }
  return text;
}

}  // namespace

std::string to_yaml(const Recipe& recipe) {
  return heading(recipe) + layers(recipe) + tensors(recipe) + tuning(recipe.tuning) +
         statistics(recipe);
}

}  // namespace octavo::quant
