#include "formats/common/metadata/equalization_scales.h"

#include <algorithm>
#include <cmath>

#include "base/decode_number.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"

namespace octavo {
namespace {

// A value's entry is "AXIS,TABLE". Values share the tables, which hold fp16 in hexadecimal. The
// stored keys call the scales "gains".
constexpr const char* kValuePrefix = "octavo.gains.v1.value.";
constexpr const char* kTablePrefix = "octavo.gains.v1.table.";
constexpr size_t kDigits = 4;

template <class T>
T parse(std::string_view text, int base) {
  const std::optional<T> number = decode_number<T>(text, base);
  if (!number) fail("'{}' is no number", text);
  return *number;
}

EqualizationScales parse_entry(const Graph& graph, std::string_view entry) {
  const auto parts = split(entry, ',');
  const auto table = graph.metadata.find(kTablePrefix + std::string(parts.back()));
  if (parts.size() != 2 || table == graph.metadata.end()) fail("it names no table of scales");
  EqualizationScales scales{.axis = parse<int64_t>(parts[0], 10)};
  for (size_t i = 0; i < table->second.size(); i += kDigits) {
    const float factor = float16_to_float(parse<uint16_t>(table->second.substr(i, kDigits), 16));
    if (!std::isnormal(factor)) fail("a scale is {}", factor);
    scales.factors.push_back(factor);
  }
  return scales;
}

}  // namespace

void record_equalization_scales(Graph& graph, const std::string& value_name, int64_t axis,
                                const Floats& scales) {
  if (value_name.empty() || std::ranges::all_of(scales, [](float scale) { return scale == 1; }))
    return;
  const std::optional<EqualizationScales> earlier = recorded_equalization_scales(graph, value_name);
  const bool again = earlier && earlier->factors.size() == scales.size();
  std::string digits;
  for (size_t c = 0; c < scales.size(); ++c) {
    const float scale = scales[c] * (again ? earlier->factors[c] : 1);
    digits += fmt::format("{:04x}", float_to_float16(scale));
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
