// Lets the ONNX rules write a composition of operators as a formula, such as x * (y + 1). The
// functions add nodes to the graph. They work on dynamic shapes, and fold constants.
#pragma once

#include <vector>

#include "ir/builder.h"

namespace octavo::onnx {

// A value together with its builder. It converts to false for an omitted optional input.
struct Term {
  Builder* builder = nullptr;
  ValueId id;

  explicit operator bool() const { return bool(id); }
  const TensorType& type() const { return builder->type(id); }
  DType dtype() const { return type().dtype; }
  int64_t rank() const;  // Throws, as unsupported, if it is unknown.
  const Tensor* constant() const { return builder->graph().constant(id); }

  // These add a constant to the same graph: a scalar of this term's type, or an int64 vector.
  Term like(double value) const { return {builder, builder->scalar(value, dtype())}; }
  Term ints(const Ints& values) const { return {builder, builder->ints(values)}; }
};

using Terms = std::vector<Term>;

ValueIds ids_of(const Terms& terms);

// Adds a node and returns its output. The first input must be present: it supplies the builder.
Term emit(Op op, const Terms& inputs);

// Elementwise arithmetic with broadcasting. A number takes the type of the term.
Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
inline Term operator+(Term a, double b) { return a + a.like(b); }
inline Term operator-(Term a, double b) { return a - a.like(b); }
inline Term operator*(Term a, double b) { return b == 1 ? a : a * a.like(b); }
inline Term operator/(Term a, double b) { return a / a.like(b); }

Term equal(Term a, Term b);
Term less(Term a, Term b);
Term where(Term condition, Term yes, Term no);
Term maximum(Term a, Term b);
Term minimum(Term a, Term b);
Term modulo(Term a, Term b);  // The result has the sign of `b`.
Term matmul(Term a, Term b);
Term cast(Term x, DType dtype);

// Casts fp16 and bfloat16 to float32, and leaves any other type as it is.
Term widened(Term x);

// extent() is the size of one axis, and element() one item of a vector. Like shape_of(), they
// return rank 1, so that concat() joins the results into a shape. Shapes and sizes are int64.
Term shape_of(Term x);
Term extent(Term x, int64_t axis);
Term element(Term vector, int64_t index);

// 0, 1, ..., count - 1, where `count` is any integer tensor of one element.
Term count_to(Term count);

Term filled(Term shape, double value, DType dtype);
Term reshape(Term x, Term shape);  // 0 copies the size of that axis, and -1 takes the rest.
inline Term reshape(Term x, const Ints& shape) { return reshape(x, x.ints(shape)); }
// Reshapes a vector to `rank` axes, all of size 1 except `axis`, so that it broadcasts along that.
Term along_axis(Term vector, int64_t axis, int64_t rank);
Term expand(Term x, Term shape);
Term squeeze(Term x, const Ints& axes);
Term unsqueeze(Term x, const Ints& axes);
Term transpose(Term x, const Ints& perm);
Term swap_axes(Term x, int64_t first, int64_t second);  // The rank must be known.
Term concat(const Terms& parts, int64_t axis = 0);
Term gather(Term x, Term indices, int64_t axis = 0);

inline constexpr int64_t kToEnd = INT64_MAX;
Term slice(Term x, int64_t axis, Term begin, Term end, int64_t step = 1);
Term slice(Term x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);

// These keep the reduced axes. An empty list means all axes.
Term sum(Term x, const Ints& axes);
Term mean(Term x, const Ints& axes);

}  // namespace octavo::onnx
