// Seeded random graphs: the compiled plan must equal the interpreter.

#include <random>

#include "base/dtype.h"
#include "compile/engine.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/vision/resize.h"

namespace octavo::testing {
namespace {

// Grows a network of maps, each new one from any of those before it.
//
// A quantized network is made of powers of two, and only of operators that keep it so. Float
// arithmetic is then exact, ties are common, and the engine has to match bit for bit.
class RandomNetwork {
 public:
  RandomNetwork(uint32_t seed, bool quantized) : engine_(seed), quantized_(quantized) {
    Dims dims = {pick(0, 1) == 0 ? Dim(1) : Dim::symbol("batch"), one_of({1, 3, 8, 18, 70})};
    const int64_t spatial = one_of({1, 2, 2, 2, 2, 3});
    for (int64_t i = 0; i < spatial; ++i) dims.emplace_back(pick(1, spatial == 3 ? 4 : 13));
    maps_.push_back(settle(s.input(dims)));
    for (int64_t count = pick(2, 7); count > 0; --count) {
      const ValueId x = pick(0, 2) > 0 ? maps_.back() : any_map();
      const ValueId y = quantized_ || pick(0, 2) > 0 ? exact_node(x) : rounding_node(x);
      if (pixels(y) <= 600) maps_.push_back(settle(y));
    }
    outputs = {maps_.back(), any_map()};
  }

  Sketch s;
  ValueIds outputs;

 private:
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  int64_t one_of(const Ints& choices) { return choices[pick(0, std::ssize(choices) - 1)]; }
  ValueId any_map() { return maps_[pick(0, std::ssize(maps_) - 1)]; }
  int64_t rank(ValueId x) const { return s.graph.type(x).rank(); }
  int64_t extent(ValueId x, int64_t axis) const { return s.graph.type(x).dim(axis).value(); }
  int64_t pixels(ValueId x) const {
    return extent(x, 2) * (rank(x) > 3 ? extent(x, 3) : 1) * (rank(x) > 4 ? extent(x, 4) : 1);
  }

  ValueId settle(ValueId x) {
    if (!quantized_) return x;
    const bool is_signed = pick(0, 3) == 0;
    return round_trip(s, x, pick(0, 2) > 0 ? 0.0625F : 0.125F,
                      static_cast<int>(one_of({128, 128, 99, 0})) - (is_signed ? 128 : 0),
                      is_signed ? DType::kInt8 : DType::kUInt8);
  }

  ValueId weights(const Shape& shape, int64_t axis, int64_t depth) {
    if (!quantized_) return s.random(shape, -2 / std::sqrt(depth), 2 / std::sqrt(depth));
    const int64_t kind = pick(0, 3);  // With headroom, without, or with zero points.
    const DType dtype = kind == 3 ? DType::kUInt8 : DType::kInt8;
    const Floats scales(shape[axis], depth > 30 ? 0x1p-10F : 0x1p-7F);
    const double most = kind < 2 ? 64 : 127;
    return s(ops::DequantizeLinear{.axis = axis},
             {kind == 3 ? s.random(shape, 0, 255, dtype) : s.random(shape, -most, most, dtype),
              s.graph.add_constant(Tensor::of({shape[axis]}, scales)),
              kind == 3 ? s.random({shape[axis]}, 100, 150, dtype) : ValueId()});
  }

  ValueId bias(int64_t channels) {
    if (pick(0, 3) == 0) return {};
    if (!quantized_) return s.random({channels});
    return s(ops::DequantizeLinear{}, {s.random({channels}, -3000, 3000, DType::kInt32),
                                       s.scalar(pick(0, 1) == 0 ? 0x1p-11F : 0x1p-14F)});
  }

  ops::Window window(ValueId x) {
    ops::Window result;
    Ints ends;
    const bool usual = pick(0, 2) == 0;
    for (int64_t axis = 2; axis < rank(x); ++axis) {
      const int64_t kernel = usual ? 3 : one_of({1, 1, 2, 3, rank(x) == 5 ? 2 : 5});
      // Across one element, a dilated window could hold only padding, which has no maximum.
      const int64_t dilation = usual || extent(x, axis) == 1 ? 1 : one_of({1, 1, 2});
      const int64_t missing = (kernel - 1) * dilation + 1 - extent(x, axis);
      result.kernel_shape.push_back(kernel);
      result.strides.push_back(usual ? 1 : one_of({1, 1, 2, 3}));
      result.dilations.push_back(dilation);
      result.pads.push_back(usual ? 1 : pick(0, kernel - 1));
      ends.push_back(usual ? 1 : std::max(pick(0, kernel - 1), missing - result.pads.back()));
    }
    result.pads.insert(result.pads.end(), ends.begin(), ends.end());
    return result;
  }

  ValueId convolution(ValueId x, bool transposed) {
    const int64_t channels = extent(x, 1);
    const int64_t group = one_of({1, 1, channels, channels % 2 == 0 ? 2 : 1});
    const int64_t members = group > 2 ? one_of({1, 1, 2}) : one_of({1, 5, 16, 35});
    ops::Window w = window(x);
    if (transposed) w.pads.clear();
    Shape shape = w.kernel_shape;
    shape.insert(shape.begin(), transposed ? members : channels / group);
    shape.insert(shape.begin(), transposed ? channels : group * members);
    const ValueIds inputs = {
        x, weights(shape, transposed ? 1 : 0, element_count(w.kernel_shape) * channels / group),
        bias(group * members)};
    ValueId y =
        transposed ? s(ops::ConvTranspose{w, group}, inputs) : s(ops::Conv{w, group}, inputs);
    if (const ValueId other = any_map(); s.graph.type(other).dims == s.graph.type(y).dims)
      y = s(ops::Add{}, {other, y});
    return pick(0, 1) == 0 ? y : s(ops::Clip{}, {y, s.scalar(-0.5F), s.scalar(6)});
  }

  ValueId combination(ValueId x) {
    Shape shape(pick(0, rank(x) - 1), 1);
    for (int64_t back = 1; back <= std::ssize(shape); ++back)
      shape[shape.size() - back] = pick(0, 1) == 0 ? extent(x, -back) : 1;
    ValueId other = any_map();
    if (s.graph.type(other).dims != s.graph.type(x).dims)
      other = s(ops::Cast{}, {s.random(shape, -2, 2, DType::kInt8)});
    const std::vector<Op> choices = {ops::Add{}, ops::Sub{}, ops::Mul{}, ops::Max{}, ops::PRelu{}};
    return s(choices[pick(0, 4)], {x, other});
  }

  ValueId exact_node(ValueId x) {
    const int64_t axis = pick(1, rank(x) - 1);
    const int64_t size = extent(x, axis);
    switch (pick(0, 13)) {
      case 0:
        return s(ops::MaxPool{window(x), pick(0, 1) == 0}, {x});
      case 1:
        return s(ops::Concat{axis}, {x, settle(s(ops::Abs{}, {x}))});
      case 2:
        return s(ops::Slice{},
                 {x, s.ints({size - 1}), s.ints({-99}), s.ints({axis}), s.ints({-pick(1, 2)})});
      case 3:
        return s(ops::Gather{axis},
                 {x, s.random({pick(1, 9)}, double(-size), double(size - 1), DType::kInt64)});
      case 4:
        return s(ops::Pad{size > 2 && pick(0, 1) == 0 ? "reflect" : "constant"},
                 {x, s.ints({1, 2}), {}, s.ints({axis})});
      case 5:
        return s.transpose(
            x, pick(0, 1) == 0 ? to_channels_last(rank(x)) : to_channels_first(rank(x)));
      case 6:
        return s(ops::MatMul{}, {x, weights({extent(x, -1), pick(1, 20)}, 1, extent(x, -1))});
      case 7:
        return convolution(x, true);
      case 8:
        return s(ops::Resize{.axes = {axis}}, {x, {}, {}, s.ints({size * 2})});
      case 9:
      case 10:
        return combination(x);
      default:
        return convolution(x, false);
    }
  }

  ValueId rounding_node(ValueId x) {
    const int64_t axis = pick(1, rank(x) - 1);
    const int64_t channels = extent(x, 1);
    switch (pick(0, 8)) {
      case 0:
        return s(ops::AveragePool{window(x), pick(0, 1) == 0, pick(0, 1) == 0}, {x});
      case 1:
        return s(ops::Mul{}, {x, s(ops::Sigmoid{}, {s(ops::GlobalAveragePool{}, {x})})});
      case 2:
        return s(ops::Softmax{axis}, {x});
      case 3:
        return s(ops::ReduceSum{}, {x, s.ints({axis})});
      case 4:
        return s(ops::Resize{.axes = {axis}, .mode = pick(0, 1) == 0 ? "linear" : "cubic"},
                 {x, {}, {}, s.ints({pick(1, 19)})});
      case 5:
        return s(ops::LayerNormalization{-1, 0.5F},
                 {x, s.random({extent(x, -1)}), s.random({extent(x, -1)})});
      case 6:
        return s(ops::InstanceNormalization{0.5F}, {x, s.random({channels}), s.random({channels})});
      default:
        break;
    }
    const std::vector<Op> choices = {ops::Swish{}, ops::HardSwish{}, ops::Gelu{},
                                     ops::Tanh{},  ops::LeakyRelu{}, ops::HardSigmoid{}};
    return s(choices[pick(0, 5)], {pick(0, 1) == 0 ? convolution(x, false) : x});
  }

  std::mt19937 engine_;
  bool quantized_;
  ValueIds maps_;
};

uint32_t seeds() {
  const char* wanted = std::getenv("OCTAVO_SEEDS");
  return wanted != nullptr ? std::stoul(wanted) : 200;
}

TEST(RandomGraphs, FloatPlansEqualTheInterpreter) {
  for (uint32_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomNetwork network(seed, false);
    // Several layers deep, and an output may be much smaller than the sums that it came from.
    run_everywhere(network.s, network.outputs, 5 * kFloatTolerance);
  }
}

TEST(RandomGraphs, IntegerPlansEqualTheInterpreterBitForBit) {
  for (uint32_t seed = 0; seed < seeds() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomNetwork network(seed, true);
    run_everywhere(network.s, network.outputs, 0, true);
  }
}

}  // namespace
}  // namespace octavo::testing
