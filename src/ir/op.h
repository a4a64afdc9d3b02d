// Operators. Each operator is a struct of attributes that is declared with OCTAVO_OP. The class Op
// holds any one of them, by type erasure.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

class Graph;
class InferContext;
class RunContext;

// The body of an If, Loop or Scan. A body is closed: the values that it uses from the graph around
// it arrive as extra inputs.
using Subgraph = std::shared_ptr<const Graph>;
using Strings = std::vector<std::string>;

// One attribute of an operator, by reference. These are all the types that an attribute may have.
struct Field {
  using Pointer = std::variant<bool*, int64_t*, float*, std::string*, DType*, Ints*, Floats*,
                               Strings*, Tensor*, Subgraph*, std::optional<int64_t>*,
                               std::optional<float>*, std::optional<DType>*>;
  std::string_view name;
  Pointer pointer;
  std::shared_ptr<int64_t> copy;  // If set, `pointer` points at this read-only copy of the value.
};

// Whether two fields hold the same value; subgraphs compare by identity.
bool same_value(const Field& a, const Field& b);

namespace detail {
std::vector<Field> name_fields(std::string_view names, std::initializer_list<Field::Pointer> all);

template <class... Members>
std::vector<Field> make_fields(std::string_view names, Members&... members) {
  return name_fields(names, {Field::Pointer(&members)...});
}
}  // namespace detail

// Declares an operator and lists its attributes, for printing, comparing, importing and saving.
// infer() checks the inputs and gives the outputs' types. run() is the reference implementation: it
// is called only after infer() has accepted the very same inputs.
#define OCTAVO_OP(Name, ...)                                                       \
  static constexpr std::string_view kName = #Name;                                 \
  std::vector<::octavo::Field> fields() {                                          \
    return ::octavo::detail::make_fields(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                                \
  void infer(::octavo::InferContext& c) const;                                     \
  void run(::octavo::RunContext& c) const

// How an operator that only copies elements, and computes nothing, arranges them. An operator
// states this in a member `static constexpr Movement kMovement`, or else has kNone.
enum class Movement : uint8_t {
  kNone,       // It computes new values, or passes may assume nothing about it.
  kSelect,     // It picks, repeats, joins or rearranges elements, like Slice and Concat.
  kTranspose,  // It permutes the axes.
  kView,       // It gives the same elements, in the same order, another shape.
};

// An operator with no attributes.
#define OCTAVO_PLAIN_OP(Name) \
  struct Name {               \
    OCTAVO_OP(Name);          \
  }

// Immutable, and cheap to copy.
class Op {
 public:
  template <class T>
  requires requires { T::kName; }
  Op(T attributes) : Op(T::kName, new Holder<T>(std::move(attributes))) {}

  std::string_view name() const { return name_; }

  template <class... Ts>
  bool is() const {
    return ((name() == Ts::kName) || ...);
  }

  // The attributes, or null if this is another operator.
  template <class T>
  const T* as() const {
    return is<T>() ? &static_cast<const Holder<T>&>(*impl_).attributes : nullptr;
  }

  Movement movement() const { return impl_->movement; }
  bool is_view() const { return movement() == Movement::kView; }
  bool is_view_or_transpose() const { return is_view() || movement() == Movement::kTranspose; }

  // The fields must only be read. To change one, use clone().
  std::vector<Field> fields() const { return impl_->fields(); }

  // Returns a copy whose attributes may be set through fields(), until that Op is itself copied or
  // added to a graph. It shares the original's subgraphs and tensor data.
  Op clone() const { return impl_->clone(); }

  // The bodies, in the order of the fields.
  std::vector<Subgraph> subgraphs() const;

  void infer(InferContext& context) const { impl_->infer(context); }
  void run(RunContext& context) const { impl_->run(context); }

  friend bool operator==(const Op& a, const Op& b);

 private:
  struct Base {
    virtual ~Base() = default;
    virtual Op clone() const = 0;
    virtual std::vector<Field> fields() = 0;
    virtual void infer(InferContext& context) const = 0;
    virtual void run(RunContext& context) const = 0;
    Movement movement = Movement::kNone;
  };

  template <class T>
  struct Holder final : Base {
    explicit Holder(T value) : attributes(std::move(value)) {
      if constexpr (requires { T::kMovement; }) movement = T::kMovement;
    }
    Op clone() const override { return Op(attributes); }
    std::vector<Field> fields() override { return attributes.fields(); }
    void infer(InferContext& context) const override { attributes.infer(context); }
    void run(RunContext& context) const override { attributes.run(context); }
    T attributes;
  };

  // Out of line, so that each operator does not instantiate a shared_ptr of its own.
  Op(std::string_view name, Base* owned);

  std::string_view name_;  // Every rewrite rule reads the name, so it is kept outside `impl_`.
  std::shared_ptr<Base> impl_;
};

}  // namespace octavo
