#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "quant/recipe/recipe.h"
#include "quant/recipe/words.h"

namespace octavo::quant {
namespace {

constexpr int kVersion = 1;
constexpr size_t kMaxKeys = 100;  // For one mapping, in which a lookup takes linear time.

template <class T, class... Base>
std::optional<T> parsed(std::string_view text, Base... base) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return decode_number<T>(text, base...);
}

// A node of the YAML document. Its errors name the file, the line and the key.
class Item {
 public:
  Item(const YAML::Node& node, const std::string& source, std::string key)
      : node_(node), source_(&source), key_(std::move(key)) {}

  [[noreturn]] void refuse(const std::string& cause) const { fail("{}: {}", place(), cause); }

  bool has(const std::string& key) const { return node_.IsMap() && node_[key].IsDefined(); }

  Item operator[](const std::string& key) const {
    if (!has(key)) refuse(fmt::format("the key '{}' is missing", key));
    return {node_[key], *source_, key};
  }

  Strings keys() const {
    if (!node_.IsMap()) refuse("expected keys with values");
    Strings all;
    for (const auto& entry : node_) {
      if (all.size() == kMaxKeys) refuse("there are too many keys");
      if (std::ranges::count(all, entry.first.Scalar()) > 0)
        Item(entry.first, *source_, entry.first.Scalar()).refuse("the key is repeated");
      all.push_back(entry.first.Scalar());
    }
    return all;
  }

  void allow(const Strings& known) const {
    for (const std::string& key : keys()) {
      if (std::ranges::count(known, key) == 0)
        (*this)[key].refuse("there is no such key" + suggestion(key, known));
    }
  }

  std::vector<Item> items() const {
    if (!node_.IsNull() && !node_.IsSequence()) refuse("expected a list");
    std::vector<Item> all;
    for (const YAML::Node& item : node_) all.emplace_back(item, *source_, key_);
    return all;
  }

  std::string text() const {
    if (!node_.IsScalar()) refuse("expected a single value");
    if (!node_.Tag().ends_with(":binary")) return node_.Scalar();
    const std::vector<char> bytes = from_base64<char>();
    return {bytes.begin(), bytes.end()};
  }

  template <class T>
  T number() const {
    const std::optional<T> value = parsed<T>(text());
    if (!value || !std::isfinite(static_cast<double>(*value))) {
      refuse(fmt::format("'{}' is not a {} number", text(),
                         std::is_integral_v<T> ? "whole" : "finite"));
    }
    return *value;
  }

  int one_of(const std::vector<int>& values, std::string_view words) const {
    const int value = number<int>();
    if (std::ranges::count(values, value) == 0) refuse(fmt::format("expected {}", words));
    return value;
  }

  bool boolean() const {
    bool value = false;
    if (!YAML::convert<bool>::decode(node_, value)) refuse("expected true or false");
    return value;
  }

  template <class Enum>
  Enum word(Enum (*parse)(std::string_view)) const {
    const std::string given = text();
    return at_place(place(), [&] { return parse(given); });
  }

  Range range() const {
    if (!node_.IsSequence() || node_.size() != 2) refuse("expected [low, high]");
    const Range range{items()[0].number<float>(), items()[1].number<float>()};
    if (range.low > range.high) refuse("the low end is above the high one");
    return range;
  }

  template <class T>
  std::vector<T> from_base64() const {
    // yaml-cpp would take any other byte for a negative index into its table.
    expect_intact(std::ranges::all_of(node_.Scalar(), [](unsigned char c) { return c < 0x80; }));
    const std::vector<unsigned char> bytes = YAML::DecodeBase64(node_.Scalar());
    expect_intact(bytes.size() % sizeof(T) == 0 && bytes.empty() == node_.Scalar().empty());
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  Floats floats() const {
    Floats values = from_base64<float>();
    expect_intact(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }));
    return values;
  }

  void expect_intact(bool intact) const {
    if (!intact) refuse("the statistics are damaged; calibrate again");
  }

  std::string place() const {
    return fmt::format("{}:{}{}{}", *source_, node_.Mark().line + 1, key_.empty() ? "" : ": ",
                       key_);
  }

 private:
  YAML::Node node_;
  const std::string* source_;
  std::string key_;
};

BinCounts read_counts(const Item& rows) {
  BinCounts counts;
  for (const Item& row : rows.items()) {
    const std::vector<Item> parts = row.items();
    row.expect_intact(parts.size() == 2);
    uint32_t bin = bin_of(parts[0].number<float>());
    const std::string text = parts[1].text();
    const std::vector<std::string_view> words = split(text, ' ');
    row.expect_intact(bin % kBinsPerOctave == 0 && words.size() <= kBinsPerOctave);
    for (const std::string_view word : words) {
      const std::optional<uint64_t> count = parsed<uint64_t>(word);
      row.expect_intact(count.has_value());
      if (count > 0U) counts[bin] = count.value_or(0);
      ++bin;
    }
  }
  return counts;
}

TopK read_top_k(const Item& item, size_t channels) {
  item.allow({"floor", "counts", "reaches", "peaks"});
  const std::vector<uint8_t> counts = item["counts"].from_base64<uint8_t>();
  const Floats maxima = item["reaches"].floats();
  item.expect_intact(counts.size() <= channels &&
                     std::accumulate(counts.begin(), counts.end(), size_t{0}) == maxima.size());
  std::vector<Floats> by_channel(channels);
  auto next = maxima.begin();
  for (size_t channel = 0; channel < counts.size(); next += counts[channel++])
    by_channel[channel].assign(next, next + counts[channel]);
  return {item["floor"].number<float>(), by_channel, read_counts(item["peaks"])};
}

TensorStatistics read_tensor_statistics(const Item& item) {
  item.allow({"name", "extremes", "histogram", "channel_lows", "channel_highs", "below", "above"});
  TensorStatistics tensor;
  const Range extremes = item["extremes"].range();
  tensor.histogram = {read_counts(item["histogram"]), extremes.low, extremes.high};
  tensor.channel_lows = item["channel_lows"].floats();
  tensor.channel_highs = item["channel_highs"].floats();
  item.expect_intact(tensor.channel_lows.size() == tensor.channel_highs.size());
  tensor.below = read_top_k(item["below"], tensor.channel_lows.size());
  tensor.above = read_top_k(item["above"], tensor.channel_lows.size());
  return tensor;
}

void read_statistics(const Item& section, Recipe& recipe) {
  section.allow({"samples", "sample_keys", "groups", "tensors"});
  Statistics& statistics = recipe.statistics;
  statistics.samples = section["samples"].number<uint32_t>();
  recipe.sample_keys = section["sample_keys"].from_base64<uint64_t>();
  std::ranges::sort(recipe.sample_keys);
  for (const Item& item : section["tensors"].items())
    statistics.tensors[item["name"].text()] = read_tensor_statistics(item);
  for (const Item& item : section["groups"].items()) {
    item.allow({"tensors", "chosen", "basis"});
    Strings& names = statistics.groups.emplace_back();
    for (const Item& name : item["tensors"].items()) names.push_back(name.text());
    item.expect_intact(std::ranges::any_of(
        names, [&](const std::string& name) { return statistics.tensors.contains(name); }));
    recipe.chosen.push_back({item["chosen"].range(), item["basis"].text()});
  }
}

void read_layer(const Item& item, std::map<std::string, LayerChoice>& layers) {
  item.allow({"name", "precision", "per_channel", "span", "weight_limit", "reason"});
  LayerChoice layer;
  if (item.has("precision")) layer.precision = item["precision"].word(parse_precision);
  if (item.has("per_channel")) layer.per_channel = item["per_channel"].boolean();
  if (item.has("span")) layer.int16_depth = item["span"].one_of({0, 1, 2, 4, 8}, "0, 1, 2, 4 or 8");
  if (item.has("weight_limit")) layer.weight_limit = item["weight_limit"].number<float>();
  if (layer.weight_limit < 0) item["weight_limit"].refuse("it must not be negative");
  if (item.has("reason") && layer.precision != Precision::kInt8)
    layer.reason = item["reason"].text();
  if (!layers.emplace(item["name"].text(), layer).second)
    item["name"].refuse("the layer is listed twice");
}

void read_tuning(const Item& section, Tuning& tuning) {
  section.allow({"refit", "layers", "tensors"});
  tuning.refit = section["refit"].boolean();
  for (const Item& item : section["layers"].items()) read_layer(item, tuning.layers);
  for (const Item& item : section["tensors"].items()) {
    item.allow({"name", "low", "high"});
    const Tuning::RelativeRange range{item["low"].number<double>(), item["high"].number<double>()};
    if (range.low > range.high) item["low"].refuse("the low end is above the high one");
    if (!tuning.tensors.emplace(item["name"].text(), range).second)
      item["name"].refuse("the tensor is listed twice");
  }
}

void read_tensor(const Item& item, Recipe& recipe) {
  item.allow({"name", "range", "bits"});
  const Range range = item["range"].range();
  const int bits = item.has("bits") ? item["bits"].one_of({8, 16}, "8 or 16") : 8;
  const TensorChoice choice{range.low, range.high, bits, /*pinned=*/true};
  if (!recipe.choices.tensors.emplace(item["name"].text(), choice).second)
    item["name"].refuse("the tensor is listed twice");
}

void read_heading(const Item& top, Recipe& recipe) {
  if (const int version = top["version"].number<int>(); version != kVersion) {
    top["version"].refuse(fmt::format(
        "this release reads recipes of version {}, not {}; use a newer one, or calibrate again",
        kVersion, version));
  }
  top.allow({"version", "fingerprint", "target", "scheme", "method", "threshold", "preprocessing",
             "layers", "tensors", "tuning", "statistics"});
  const std::optional<uint64_t> fingerprint = parsed<uint64_t>(top["fingerprint"].text(), 16);
  if (!fingerprint) top["fingerprint"].refuse("expected 16 hexadecimal digits");
  recipe.fingerprint = *fingerprint;
  recipe.choices.target = top["target"].word(parse_target);
  recipe.choices.scheme = top["scheme"].word(parse_scheme);
  recipe.rule.method = top["method"].word(parse_method);
  if (top.has("threshold")) {
    recipe.rule.threshold = top["threshold"].number<double>();
    at_place(top["threshold"].place(), [&] { check_rule(recipe.rule); });
  }
  for (const Item& item : top["preprocessing"].items()) {
    auto& options = recipe.preprocessing[item["input"].text()];
    for (const std::string& key : item.keys()) options[key] = item[key].text();
    options.erase("input");
  }
}

// Adds up the bytes that the document would take without aliases, against those that are `stored`.
// An alias is the very node that it names, and may lie inside that.
void check_expansion(const YAML::Node& node, int depth, uint64_t stored, uint64_t& bytes) {
  limits::kNesting.check(depth, "the nesting");
  bytes += 1 + (node.IsScalar() ? node.Scalar().size() : 0);
  limits::kAliasedBytes.check(bytes - std::min(bytes, stored), "what its aliases add",
                              "spell them out");
  if (node.IsSequence()) {
    for (const YAML::Node& item : node) check_expansion(item, depth + 1, stored, bytes);
  } else if (node.IsMap()) {
    for (const auto& entry : node) {
      check_expansion(entry.first, depth + 1, stored, bytes);
      check_expansion(entry.second, depth + 1, stored, bytes);
    }
  }
}

YAML::Node load(const std::string& text, const std::string& source) {
  try {
    const YAML::Node top = YAML::Load(text);
    uint64_t bytes = 0;
    at_place(source, [&] { check_expansion(top, 0, text.size(), bytes); });
    return top;
  } catch (const YAML::Exception& error) {
    // That is how yaml-cpp reports its own limit on depth.
    fail("{}:{}: not valid YAML: {}", source, error.mark.line + 1,
         error.msg == YAML::ErrorMsg::BAD_FILE ? "the nesting is too deep" : error.msg);
  }
}

}  // namespace

Recipe recipe_from_yaml(const std::string& text, const std::string& source) {
  const Item top(load(text, source), source, "");
  if (!top.has("version")) fail("{}: this is not a recipe; 'octavo calibrate' writes them", source);
  Recipe recipe;
  read_heading(top, recipe);
  for (const Item& item : top["layers"].items()) {
    read_layer(item, recipe.choices.layers);
    recipe.layer_order.push_back(item["name"].text());
  }
  for (const Item& item : top["tensors"].items()) read_tensor(item, recipe);
  if (top.has("tuning")) read_tuning(top["tuning"], recipe.tuning);
  read_statistics(top["statistics"], recipe);
  refresh_ranges(recipe);
  return recipe;
}

}  // namespace octavo::quant
