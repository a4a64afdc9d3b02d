#include "ops/registry.h"

#include "base/error.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/nn/recurrent.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/tensor/sorting.h"
#include "ops/vision/detection.h"
#include "ops/vision/resize.h"
#include "ops/vision/sampling.h"

namespace octavo::ops {

void Registry::insert(Op (*make_default)(), std::string_view family) {
  Op op = make_default();
  const std::string_view name = op.name();
  const bool added = entries_.emplace(name, Entry{std::move(op), family}).second;
  OCTAVO_ASSERT(added);
}

std::optional<Op> Registry::make(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  return found->second.defaults.clone();
}

const Registry& registry() {
  static const Registry all = [] {
    Registry result;
    result.add<If, Loop, Scan>("control_flow");
    result.add<Celu, Clip, Elu, Gelu, HardSigmoid, HardSwish, LeakyRelu, Mish, PRelu, Relu, Selu,
               Shrink, Sigmoid, Softplus, Softsign, Swish, Tanh, ThresholdedRelu>("activation");
    result.add<Add, And, BitShift, BitwiseAnd, BitwiseOr, BitwiseXor, Div, Equal, Greater,
               GreaterOrEqual, Less, LessOrEqual, Max, Mean, Min, Mod, Mul, Or, Pow, Sub, Sum,
               Where, Xor>("binary");
    result.add<Abs, Acos, Acosh, Asin, Asinh, Atan, Atanh, BitCast, BitwiseNot, Cast, Ceil, Cos,
               Cosh, Erf, Exp, Floor, IsInf, IsNaN, Log, Neg, Not, Reciprocal, Round, Sign, Sin,
               Sinh, Sqrt, Tan>("unary");
    result.add<Conv, ConvInteger, ConvTranspose>("convolution");
    result.add<Det, Einsum, Gemm, MatMul, MatMulInteger>("matrix");
    result.add<BatchNormalization, GroupNormalization, Hardmax, InstanceNormalization,
               LayerNormalization, LogSoftmax, LpNormalization, LRN, RMSNormalization, Softmax>(
        "normalization");
    result.add<AveragePool, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, LpPool, MaxPool,
               MaxUnpool>("pooling");
    result.add<DequantizeLinear, DynamicQuantizeLinear, QuantizeLinear>("quantization");
    result.add<GRU, LSTM, RNN>("recurrent");
    result.add<ConstantOfShape, EyeLike, OneHot, Range>("generate");
    result.add<Compress, Gather, GatherElements, GatherND, NonZero, ScatterElements, ScatterND>(
        "indexing");
    result.add<Concat, DepthToSpace, Expand, Pad, ReverseSequence, Slice, SpaceToDepth, Split, Tile,
               Transpose, Trilu>("movement");
    result.add<ArgMax, ArgMin, CumProd, CumSum, LogCumSumExp, ReduceL1, ReduceL2, ReduceLogSum,
               ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
               ReduceSumSquare>("reduce");
    result.add<Flatten, Identity, Reshape, ShapeOf, Size, Squeeze, Unsqueeze>("shape");
    result.add<TopK, Unique>("sorting");
    result.add<NonMaxSuppression>("detection");
    result.add<Resize>("resize");
    result.add<GridSample, RoiAlign>("sampling");
    return result;
  }();
  return all;
}

}  // namespace octavo::ops
