// Builds the array operators of TensorFlow and TFLite from Octavo's, which follow ONNX. A function
// named after a TensorFlow operator has its meaning. Operands that hold shapes, axes or indices may
// be of any integer type. Operands are checked, and what cannot be expressed throws.
#pragma once

#include <string>
#include <string_view>

#include "formats/common/attributes.h"
#include "ir/builder.h"

namespace octavo::arrays {

// Returns first, first + 1, ..., end - 1.
Ints axis_range(int64_t first, int64_t end);

// These add no node if the value already has the wanted form.
ValueId cast_to(Builder& b, ValueId x, DType dtype);
ValueId index_list(Builder& b, ValueId x);  // As int64 of rank 1.

// These return the values of an operand that must be constant. `what` names it in the error.
Ints known_ints(const Builder& b, ValueId x, std::string_view what);
int64_t known_int(const Builder& b, ValueId x, std::string_view what);

ValueId shape_of(Builder& b, ValueId x, DType dtype = DType::kInt64);
ValueId reshape(Builder& b, ValueId x, ValueId shape);     // A 0 in `shape` is a size of 0.
ValueId squeeze(Builder& b, ValueId x, const Ints& axes);  // With no axes, it drops all of size 1.
ValueId expand_dims(Builder& b, ValueId x, ValueId axis);
ValueId transpose(Builder& b, ValueId x, ValueId perm);
ValueId reverse(Builder& b, ValueId x, ValueId axes);
ValueId fill(Builder& b, ValueId shape, ValueId value);

ValueId pack(Builder& b, const ValueIds& parts, int64_t axis);
ValueIds unpack(Builder& b, ValueId x, int64_t axis, size_t count);

// Makes `count` parts, which are equal without `sizes`. One of the sizes may be -1, for the rest.
ValueIds split(Builder& b, ValueId x, ValueId axis, ValueId sizes, size_t count);

// A size of -1 reaches to the end.
ValueId slice(Builder& b, ValueId x, ValueId begin, ValueId size);

// Bit i of each mask applies to entry i of begin, end and strides.
struct SliceMasks {
  int64_t begin = 0;        // The entry's begin is ignored, as in NumPy's [:end].
  int64_t end = 0;          // Its end is ignored, as in [begin:].
  int64_t ellipsis = 0;     // It stands for all the axes that no other entry covers.
  int64_t new_axis = 0;     // It adds an axis of size 1.
  int64_t shrink_axis = 0;  // It takes the one element at its begin, and drops the axis.

  // For a backward slice that begins before the first element: true takes that element, as ONNX and
  // OpenVINO do, and false takes nothing, as TensorFlow does.
  bool clamps_begin = false;
};
SliceMasks read_slice_masks(Attributes& attributes);  // From "begin_mask" and so on.
ValueId strided_slice(Builder& b, ValueId x, ValueId begin, ValueId end, ValueId strides,
                      const SliceMasks& masks);

// `paddings` is [rank, 2]. `value` defaults to 0. `mode` is "constant", "reflect" or "symmetric".
ValueId pad(Builder& b, ValueId x, ValueId paddings, ValueId value = {},
            const std::string& mode = "constant");

ValueId gather(Builder& b, ValueId x, ValueId indices, int64_t axis, int64_t batch_dims = 0);

// An index outside [0, depth) gives a row that is all `off`.
ValueId one_hot(Builder& b, ValueId indices, ValueId depth, ValueId on, ValueId off, int64_t axis);

// A condition of rank 1 chooses along the first axis. (SelectV2, which broadcasts, is a Where.)
ValueId select(Builder& b, ValueId condition, ValueId x, ValueId y);

// Returns the coordinates of the true elements, as int64 [count, rank].
ValueId true_indices(Builder& b, ValueId condition);

// `op` is a Reduce... operator, which must have noop_with_empty_axes set, since empty `axes` reduce
// nothing. Booleans are reduced as 0 and 1, so ReduceMax serves for Any and ReduceMin for All.
ValueId reduce(Builder& b, Op op, ValueId x, ValueId axes);

// The batched product, with the last two axes of either side swapped first if asked.
ValueId mat_mul(Builder& b, ValueId x, ValueId y, bool transpose_x, bool transpose_y);

// Division that rounds down, and its remainder, which has the divisor's sign.
ValueId floor_div(Builder& b, ValueId x, ValueId y);
ValueId floor_mod(Builder& b, ValueId x, ValueId y);

// TensorFlow's fake quantization. Rounds `x` to 2^bits levels (one fewer if `narrow`) over [min,
// max], shifted so that 0 is a level. There is one range, or one for each index of the last axis.
// Up to 8 bits, the result is a QuantizeLinear and a DequantizeLinear, perhaps after a clamp.
ValueId fake_quant(Builder& b, ValueId x, const Floats& min, const Floats& max, int64_t bits,
                   bool narrow);

// Boxes are [count, 4] and scores [count]; `score_threshold` is optional. Returns the indices of
// the chosen boxes, best first, as int32.
ValueId non_max_suppression(Builder& b, ValueId boxes, ValueId scores, ValueId max_boxes,
                            ValueId iou_threshold, ValueId score_threshold);

}  // namespace octavo::arrays
