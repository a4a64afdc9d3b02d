#include "formats/common/attributes.h"

#include "base/text.h"

namespace octavo {
namespace {

template <class T>
constexpr bool kIsList =
    std::is_same_v<T, Ints> || std::is_same_v<T, Floats> || std::is_same_v<T, Strings>;

template <class To, class From>
std::optional<To> convert(const From& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, int64_t> && std::is_arithmetic_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (kIsList<To> && kIsList<From>) {
    return value.empty() ? std::optional(To()) : std::nullopt;
  } else {
    return std::nullopt;
  }
}

}  // namespace

void Attributes::set(std::string name, Value value) {
  entries_.insert_or_assign(std::move(name), Entry{std::move(value)});
}

template <class T>
std::optional<T> Attributes::find(std::string_view name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  Entry& entry = found->second;
  entry.read = true;
  if (entry.value.index() == 0) unsupported("the value of attribute '{}' is not supported", name);
  std::optional<T> result =
      std::visit([](const auto& value) { return convert<T>(value); }, entry.value);
  if (!result) fail("attribute '{}' has the wrong type", name);
  return result;
}

template std::optional<bool> Attributes::find(std::string_view);
template std::optional<int64_t> Attributes::find(std::string_view);
template std::optional<float> Attributes::find(std::string_view);
template std::optional<std::string> Attributes::find(std::string_view);
template std::optional<DType> Attributes::find(std::string_view);
template std::optional<Ints> Attributes::find(std::string_view);
template std::optional<Floats> Attributes::find(std::string_view);
template std::optional<Strings> Attributes::find(std::string_view);
template std::optional<Tensor> Attributes::find(std::string_view);
template std::optional<Subgraph> Attributes::find(std::string_view);

void Attributes::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const auto found = entries_.find(name); found != entries_.end()) found->second.read = true;
  }
}

void Attributes::expect_all_read() const {
  Strings unread;
  for (const auto& [name, entry] : entries_) {
    if (!entry.read) unread.push_back("'" + name + "'");
  }
  if (!unread.empty()) unsupported("attribute {} is not supported", join(unread, ", "));
}

}  // namespace octavo
