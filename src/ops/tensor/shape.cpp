#include "ops/tensor/shape.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ops/elementwise/elementwise.h"

namespace octavo::ops {
namespace {

Dim product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

// A product of dimensions: a number times some symbols.
struct Monomial {
  explicit Monomial(const Dims& dims) {
    Ints numbers;
    numbers.reserve(dims.size());
    for (const Dim dim : dims) {
      if (dim.known()) numbers.push_back(dim.value());
      if (!dim.known()) symbols.push_back(dim);
    }
    number = element_count(numbers);
  }

  int64_t number = 1;
  Dims symbols;
};

void cancel_symbols(Monomial& a, Monomial& b) {
  std::erase_if(a.symbols, [&](Dim symbol) {
    const auto twin = std::ranges::find(b.symbols, symbol);
    if (twin == b.symbols.end()) return false;
    b.symbols.erase(twin);
    return true;
  });
}

// Solves for the symbolic dimensions of `output`, given that both shapes have the same number of
// elements. Returns false if they cannot.
bool balance(const Dims& input, Dims& output) {
  Monomial have(input);
  Monomial want(output);
  const bool is_static = have.symbols.empty();
  cancel_symbols(have, want);
  if (want.symbols.empty()) return !is_static || have.number == want.number;
  if (want.symbols.size() > 1 || want.number == 0) return true;
  Dim solution;
  if (have.symbols.empty()) {
    if (have.number % want.number != 0) return !is_static;
    solution = have.number / want.number;
  } else if (have.symbols.size() == 1 && have.number == want.number) {
    solution = have.symbols[0];
  }
  for (Dim& dim : output) {
    if (!solution.unknown() && (dim.unknown() || dim == want.symbols[0])) dim = solution;
  }
  return true;
}

void set_reshaped(InferContext& c, std::optional<Dims> dims) {
  c.set(0, {c.type(0).dtype, std::move(dims)});
  pass_elements(c);
}

void run_reshape(RunContext& c) { c.set(0, c.input(0).reshaped(c.output_shape(0))); }

Dims selected_dims(const ShapeOf& op, const Dims& dims) {
  const int64_t rank = std::ssize(dims);
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t begin = place(op.start);
  return {dims.begin() + begin, dims.begin() + std::max(begin, place(op.end.value_or(rank)))};
}

}  // namespace

void Identity::infer(InferContext& c) const {
  infer_same(c, Kinds::kAny);
  pass_elements(c);
}
void Identity::run(RunContext& c) const { c.set(0, c.input(0)); }

void Size::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  c.set(0, {DType::kInt64, Dims()});
  if (c.type(0).has_rank()) c.set_elements(0, {product(*c.type(0).dims)});
}
void Size::run(RunContext& c) const { c.set_ints(0, {c.input(0).size()}); }

void ShapeOf::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  if (!c.type(0).has_rank()) return c.set(0, {DType::kInt64, Dims(1)});
  Dims elements = selected_dims(*this, *c.type(0).dims);
  c.set(0, {DType::kInt64, Dims{std::ssize(elements)}});
  c.set_elements(0, std::move(elements));
}
void ShapeOf::run(RunContext& c) const {
  c.set_ints(0, *to_numbers(selected_dims(*this, to_dims(c.input(0).shape()))));
}

void Reshape::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  const TensorType& x = c.type(0);
  const std::optional<Dims> target = integer_list(c, 1);
  if (!target) return set_reshaped(c, std::nullopt);
  const auto refuse = [&](std::string_view why) {
    fail("cannot reshape {} to {}: {}", to_string(x), to_string(*target), why);
  };
  if (std::ranges::count(*target, Dim(-1)) > 1) refuse("only one dimension may be -1");
  Dims dims = *target;
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (dims[i] == -1) {
      dims[i] = Dim();
    } else if (dims[i] == 0 && !allowzero) {
      if (x.has_rank() && i >= x.rank()) refuse("a 0 has no dimension to copy");
      dims[i] = x.dim(i);
    }
  }
  if (x.has_rank() && !balance(*x.dims, dims)) refuse("the sizes differ");
  if (x.is_static() && to_numbers(*target) && !to_numbers(dims)) {
    refuse("-1 could be anything beside a dimension of 0");
  }
  set_reshaped(c, std::move(dims));
}
void Reshape::run(RunContext& c) const { run_reshape(c); }

void Flatten::infer(InferContext& c) const {
  c.expect_inputs(1, 1);
  const TensorType& x = c.type(0);
  if (!x.has_rank()) return set_reshaped(c, Dims(2));
  const int64_t split = axis == x.rank() ? axis : normalize_axis(axis, x.rank());
  const std::span dims(*x.dims);
  set_reshaped(c, Dims{product(dims.first(split)), product(dims.subspan(split))});
}
void Flatten::run(RunContext& c) const { run_reshape(c); }

void Squeeze::infer(InferContext& c) const {
  c.expect_inputs(1, 2);
  const TensorType& x = c.type(0);
  const std::optional<Dims> listed = c.has(1) ? integer_list(c, 1) : Dims();
  if (!x.has_rank() || !listed) return set_reshaped(c, std::nullopt);
  if (std::ssize(*listed) > x.rank()) fail("{} has too few axes to squeeze", to_string(x));
  const std::optional<Ints> axes = to_numbers(*listed);
  if (!axes) return set_reshaped(c, Dims(x.rank() - listed->size()));
  if (axes->empty() && !x.is_static()) return set_reshaped(c, std::nullopt);
  const std::vector<bool> named = axis_mask(*axes, x.rank());
  Dims dims;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (named[axis] && conflict(x.dim(axis), 1)) {
      fail("cannot squeeze axis {} of {}: it is not 1", axis, to_string(x));
    }
    if (axes->empty() ? x.dim(axis) != 1 : !named[axis]) dims.push_back(x.dim(axis));
  }
  set_reshaped(c, std::move(dims));
}
void Squeeze::run(RunContext& c) const { run_reshape(c); }

void Unsqueeze::infer(InferContext& c) const {
  c.expect_inputs(2, 2);
  const TensorType& x = c.type(0);
  const std::optional<Dims> listed = integer_list(c, 1);
  if (!x.has_rank() || !listed) return set_reshaped(c, std::nullopt);
  Dims dims(x.rank() + listed->size());
  if (const std::optional<Ints> axes = to_numbers(*listed)) {
    const std::vector<bool> added = axis_mask(*axes, std::ssize(dims));
    int64_t next = 0;
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = added[axis] ? 1 : x.dim(next++);
  }
  set_reshaped(c, std::move(dims));
}
void Unsqueeze::run(RunContext& c) const { run_reshape(c); }

}  // namespace octavo::ops
