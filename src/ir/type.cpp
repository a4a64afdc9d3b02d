#include "ir/type.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/error.h"

namespace octavo {
namespace {

// Names are interned, to keep a Dim two words that copy trivially.
struct SymbolTable {
  std::mutex mutex;
  std::vector<std::string> names;
  std::unordered_map<std::string, int64_t> ids;
};

SymbolTable& symbols() {
  static SymbolTable table;
  return table;
}

}  // namespace

Dim Dim::symbol(std::string_view name) {
  if (name.empty()) return {};
  SymbolTable& table = symbols();
  const std::lock_guard lock(table.mutex);
  const auto [entry, added] = table.ids.emplace(name, std::ssize(table.names));
  if (added) table.names.emplace_back(name);
  return {Kind::kNamed, entry->second};
}

Dim Dim::fresh() {
  static std::atomic<int64_t> count{0};
  return {Kind::kFresh, count++};
}

int64_t Dim::value() const {
  OCTAVO_ASSERT(known());
  return value_;
}

std::string Dim::name() const {
  if (kind_ != Kind::kNamed) return {};
  const std::lock_guard lock(symbols().mutex);
  return symbols().names[value_];
}

Dim operator+(Dim a, Dim b) {
  if (a == 0) return b;
  if (b == 0) return a;
  int64_t sum = 0;
  if (!a.known() || !b.known()) return {};
  if (__builtin_add_overflow(a.value_, b.value_, &sum)) fail("a dimension is too large");
  return sum;
}

Dim operator*(Dim a, Dim b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  int64_t product = 0;
  if (!a.known() || !b.known()) return {};
  if (__builtin_mul_overflow(a.value_, b.value_, &product)) fail("a dimension is too large");
  return product;
}

Dims to_dims(const Ints& values) { return {values.begin(), values.end()}; }

std::optional<Ints> to_numbers(const Dims& dims) {
  Ints numbers;
  numbers.reserve(dims.size());
  for (const Dim dim : dims) {
    if (!dim.known()) return std::nullopt;
    numbers.push_back(dim.value());
  }
  return numbers;
}

bool conflict(Dim a, Dim b) { return a.known() && b.known() && a != b; }

Dim merge(Dim a, Dim b, std::string_view what) {
  if (conflict(a, b)) fail("{} do not match: {} and {}", what, a.value(), b.value());
  return b.known() || a.unknown() ? b : a;
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : 1;
    const Dim y = back <= b.size() ? b[b.size() - back] : 1;
    Dim& out = result[result.size() - back];
    if (x == 1 || x == y) {
      out = y;
    } else if (y == 1) {
      out = x;
    } else if (conflict(x, y)) {
      fail("shapes {} and {} cannot be broadcast together", to_string(a), to_string(b));
    } else if (x.known() || y.known()) {
      out = x.known() ? x : y;
    }
  }
  return result;
}

int64_t TensorType::rank() const {
  if (!dims) unsupported("a tensor's rank is unknown here; give the input shapes with `shape`");
  return std::ssize(*dims);
}

Dim TensorType::dim(int64_t axis) const {
  return dims ? (*dims)[normalize_axis(axis, rank())] : Dim();
}

bool TensorType::is_static() const {
  return dims && std::all_of(dims->begin(), dims->end(), [](Dim dim) { return dim.known(); });
}

Shape TensorType::shape() const {
  if (!is_static()) {
    unsupported("a fixed shape is needed here, but it is {}; give the input shapes with `shape`",
                to_string(*this));
  }
  return *to_numbers(*dims);
}

TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), to_dims(tensor.shape())}; }

std::string to_string(Dim dim) {
  if (dim.known()) return std::to_string(dim.value());
  const std::string name = dim.name();
  return name.empty() ? "?" : name;
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < dims.size(); ++i) text += (i > 0 ? "," : "") + to_string(dims[i]);
  return text + ']';
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + (type.dims ? to_string(*type.dims) : "[...]");
}

}  // namespace octavo
