#include "runtime/engine_attributes.h"

#include "base/text.h"

namespace octavo::engine {

std::string_view FieldList::take_name(std::string_view& names) {
  const size_t end = std::min(names.find(','), names.size());
  const std::string_view name = trim(names.substr(0, end));
  names.remove_prefix(std::min(end + 1, names.size()));
  return name;
}

void FieldList::add_copy(std::string_view name, int64_t value) {
  const auto copy = std::make_shared<int64_t>(value);
  fields_.push_back({name, copy.get(), copy});
}

void FieldList::add_all(const std::vector<Field>& fields) {
  fields_.insert(fields_.end(), fields.begin(), fields.end());
}

void FieldList::add(std::string_view name, Quantizer& quantizer) {
  add(name, quantizer.spec);
  add_all(of("scale, zero_point", quantizer.scale, quantizer.zero_point));
}

void FieldList::add(std::string_view name, QuantSpec& spec) {
  add(name, spec.storage);
  add_all(of("bits, granularity, axis, block_size, symmetric, dynamic", spec.bits, spec.granularity,
             spec.axis, spec.block_size, spec.symmetric, spec.dynamic));
}

}  // namespace octavo::engine
