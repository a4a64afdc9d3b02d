#include "formats/common/metadata/equalization_scales.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"

namespace octavo {
namespace {

// A value's entry is "AXIS,TABLE". Values share the tables, which hold float16 in hexadecimal.
constexpr const char* kValuePrefix = "octavo.gains.v1.value.";
constexpr const char* kTablePrefix = "octavo.gains.v1.table.";
constexpr size_t kDigits = 4;

template <class T>
T parse(std::string_view text, int base) {
  T number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) fail("'{}' is no number", text);
  return number;
}

EqualizationScales parse_entry(const Graph& graph, std::string_view entry) {
  const auto parts = split(entry, ',');
  const auto table = graph.metadata.find(kTablePrefix + std::string(parts.back()));
  if (parts.size() != 2 || table == graph.metadata.end()) fail("it names no table of gains");
  EqualizationScales gains{.axis = parse<int64_t>(parts[0], 10)};
  for (size_t i = 0; i < table->second.size(); i += kDigits) {
    const float factor = float16_to_float(parse<uint16_t>(table->second.substr(i, kDigits), 16));
    if (!std::isnormal(factor)) fail("a gain is {}", factor);
    gains.factors.push_back(factor);
  }
  return gains;
}

}  // namespace

void record_equalization_scales(Graph& graph, const std::string& value_name, int64_t axis,
                                const Floats& gains) {
  if (value_name.empty() || std::ranges::all_of(gains, [](float g) { return g == 1; })) return;
  const std::optional<EqualizationScales> earlier = recorded_equalization_scales(graph, value_name);
  const bool again = earlier && earlier->factors.size() == gains.size();
  std::string digits;
  for (size_t c = 0; c < gains.size(); ++c) {
    const float gain = gains[c] * (again ? earlier->factors[c] : 1);
    digits += fmt::format("{:04x}", float_to_float16(gain));
  }
  for (int64_t table = 0;; ++table) {
    const auto entry = graph.metadata.emplace(kTablePrefix + std::to_string(table), digits).first;
    if (entry->second != digits) continue;
    graph.metadata[kValuePrefix + value_name] = fmt::format("{},{}", axis, table);
    return;
  }
}

std::optional<EqualizationScales> recorded_equalization_scales(const Graph& graph,
                                                               const std::string& value_name) {
  const auto entry = graph.metadata.find(kValuePrefix + value_name);
  if (entry == graph.metadata.end()) return std::nullopt;
  return at_place(fmt::format("the metadata entry '{}' is damaged", entry->first),
                  [&] { return parse_entry(graph, entry->second); });
}

}  // namespace octavo
