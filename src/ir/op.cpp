#include "ir/op.h"

#include <algorithm>

#include "base/strided_copy.h"
#include "base/text.h"

namespace octavo {

std::vector<Field> detail::name_fields(std::string_view names,
                                       std::initializer_list<Field::Pointer> all) {
  const std::vector<std::string_view> parts = split(names, ',');
  std::vector<Field> fields;
  for (const Field::Pointer& pointer : all) {
    // A member of a member, such as window.pads, goes by its last name.
    const std::string_view path = trim(parts[fields.size()]);
    fields.push_back({path.substr(path.rfind('.') + 1), pointer});
  }
  return fields;
}

bool same_value(const Field& a, const Field& b) {
  if (a.pointer.index() != b.pointer.index()) return false;
  return std::visit(
      [&]<class T>(T* value) {
        if constexpr (std::is_same_v<T, Tensor>) {
          return identical(*value, *std::get<T*>(b.pointer));
        } else {
          return *value == *std::get<T*>(b.pointer);
        }
      },
      a.pointer);
}

Op::Op(std::string_view name, Base* owned) : name_(name), impl_(owned) {}

std::vector<Subgraph> Op::subgraphs() const {
  std::vector<Subgraph> bodies;
  for (const Field& field : fields()) {
    if (Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer)) bodies.push_back(**body);
  }
  return bodies;
}

bool operator==(const Op& a, const Op& b) {
  if (a.name() != b.name()) return false;
  const std::vector<Field> ours = a.fields();
  const std::vector<Field> theirs = b.fields();
  return std::ranges::equal(ours, theirs, same_value);
}

}  // namespace octavo
