#include "formats/onnx/term.h"

#include "base/dtype.h"
#include "base/error.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/matrix.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"

namespace octavo::onnx {

int64_t Term::rank() const {
  if (!type().has_rank()) unsupported("the rank of its input is not known; give it with `shape`");
  return type().rank();
}

ValueIds ids_of(const Terms& terms) {
  ValueIds ids;
  for (const Term term : terms) ids.push_back(term.id);
  return ids;
}

Term emit(Op op, const Terms& inputs) {
  Builder* builder = inputs.at(0).builder;
  return {builder, builder->add(std::move(op), ids_of(inputs))};
}

Term operator+(Term a, Term b) { return emit(ops::Add{}, {a, b}); }
Term operator-(Term a, Term b) { return emit(ops::Sub{}, {a, b}); }
Term operator*(Term a, Term b) { return emit(ops::Mul{}, {a, b}); }
Term operator/(Term a, Term b) { return emit(ops::Div{}, {a, b}); }

Term equal(Term a, Term b) { return emit(ops::Equal{}, {a, b}); }
Term less(Term a, Term b) { return emit(ops::Less{}, {a, b}); }
Term where(Term condition, Term yes, Term no) { return emit(ops::Where{}, {condition, yes, no}); }
Term maximum(Term a, Term b) { return emit(ops::Max{}, {a, b}); }
Term minimum(Term a, Term b) { return emit(ops::Min{}, {a, b}); }
Term modulo(Term a, Term b) { return emit(ops::Mod{}, {a, b}); }
Term matmul(Term a, Term b) { return emit(ops::MatMul{}, {a, b}); }
Term cast(Term x, DType dtype) { return x.dtype() == dtype ? x : emit(ops::Cast{dtype}, {x}); }

Term widened(Term x) {
  return is_float(x.dtype()) && size_of(x.dtype()) == 2 ? cast(x, DType::kFloat32) : x;
}

Term shape_of(Term x) { return emit(ops::ShapeOf{}, {x}); }
Term extent(Term x, int64_t axis) { return element(shape_of(x), axis); }
Term element(Term vector, int64_t index) { return gather(vector, vector.ints({index})); }

Term count_to(Term count) {
  const Term limit = reshape(cast(count, DType::kInt64), Ints{});
  return emit(ops::Range{}, {limit.like(0), limit, limit.like(1)});
}

Term filled(Term shape, double value, DType dtype) {
  return emit(ops::ConstantOfShape{from_doubles(dtype, {1}, {value})}, {shape});
}

Term reshape(Term x, Term shape) { return emit(ops::Reshape{}, {x, shape}); }
Term along_axis(Term vector, int64_t axis, int64_t rank) {
  Ints shape(rank, 1);
  shape[axis] = -1;
  return reshape(vector, shape);
}
Term expand(Term x, Term shape) { return emit(ops::Expand{}, {x, shape}); }
Term squeeze(Term x, const Ints& axes) { return emit(ops::Squeeze{}, {x, x.ints(axes)}); }

Term unsqueeze(Term x, const Ints& axes) {
  return axes.empty() ? x : emit(ops::Unsqueeze{}, {x, x.ints(axes)});
}

Term transpose(Term x, const Ints& perm) {
  return perm == iota(std::ssize(perm)) ? x : emit(ops::Transpose{perm}, {x});
}

Term swap_axes(Term x, int64_t first, int64_t second) {
  Ints perm = iota(x.rank());
  std::swap(perm[normalize_axis(first, x.rank())], perm[normalize_axis(second, x.rank())]);
  return transpose(x, perm);
}

Term concat(const Terms& parts, int64_t axis) { return emit(ops::Concat{axis}, parts); }
Term gather(Term x, Term indices, int64_t axis) { return emit(ops::Gather{axis}, {x, indices}); }

Term slice(Term x, int64_t axis, Term begin, Term end, int64_t step) {
  return emit(ops::Slice{}, {x, begin, end, x.ints({axis}), x.ints({step})});
}

Term slice(Term x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  return slice(x, axis, x.ints({begin}), x.ints({end}), step);
}

Term sum(Term x, const Ints& axes) {
  return emit(ops::ReduceSum{}, {x, axes.empty() ? Term() : x.ints(axes)});
}

Term mean(Term x, const Ints& axes) {
  return emit(ops::ReduceMean{}, {x, axes.empty() ? Term() : x.ints(axes)});
}

}  // namespace octavo::onnx
