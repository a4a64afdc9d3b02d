#include "passes/layout/remove_transposes.h"

#include <algorithm>
#include <functional>
#include <random>

#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/matrix.h"
#include "ops/nn/normalization.h"
#include "ops/nn/quantization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "ops/vision/resize.h"
#include "support/sketch.h"

namespace octavo::ops {
namespace {

using testing::Sketch;

const Ints kToLast = {0, 2, 3, 1};
const Ints kToFirst = {0, 3, 1, 2};

// What is left of `body` when it is given a channels-last tensor [batch,4,5,3] and its result is
// transposed back.
std::string between_transposes(const std::function<ValueId(Sketch&, ValueId)>& body) {
  Sketch s;
  const ValueId y = body(s, s.transpose(s.input({Dim::symbol("batch"), 3, 4, 5}), kToLast));
  return s.after({s.transpose(y, to_channels_first(s.graph.type(y).rank()))}, remove_transposes);
}

#define EXPECT_LEFT(expression, names) \
  EXPECT_EQ(between_transposes([](Sketch& s, ValueId x) { return expression; }), names)

TEST(RemoveTransposes, CancelAcrossElementwiseOperators) {
  EXPECT_LEFT(s(Clip{}, {s(Relu{}, {x}), s.scalar(1)}), "Relu Clip");
  EXPECT_LEFT(s(Mul{}, {s.random({5, 3}), s(PRelu{}, {x, s.random({3})})}), "PRelu Mul");
  EXPECT_LEFT(s(Add{}, {x, s.quantized({3}, 0)}), "DequantizeLinear Add");
  EXPECT_LEFT(s(Add{}, {x, s.input({3})}), "Reshape Add");
  EXPECT_LEFT(s(Where{}, {s(Less{}, {x, s.scalar(0)}), s.random({1, 4, 1, 3}), x}), "Less Where");
  EXPECT_LEFT(s(QuantizeLinear{.axis = -1}, {x, s.random({3}, 0.1, 0.2)}), "QuantizeLinear");
}

TEST(RemoveTransposes, CancelAcrossDataMovement) {
  EXPECT_LEFT(s(Concat{-1}, {x, x}), "Concat");
  EXPECT_LEFT(s.graph.add_node(Split{1}, {x}, 2).outputs[1], "Split");
  EXPECT_LEFT(s(Slice{}, {x, s.ints({0, 1}), s.ints({1, 3})}), "Slice");
  EXPECT_LEFT(s(Pad{"edge"}, {x, s.ints({0, 1, 2, 0, 0, 0, 1, 3})}), "Pad");
  EXPECT_LEFT(s(Pad{}, {x, s.ints({1, 2}), {}, s.ints({-1})}), "Pad");
  EXPECT_LEFT(s(Tile{}, {x, s.ints({1, 2, 1, 3})}), "Tile");
  EXPECT_LEFT(s(Gather{3}, {x, s.ints({2, 0})}), "Gather");
  EXPECT_LEFT(s(Gather{1}, {x, s.index(2)}), "Gather");
  EXPECT_LEFT(s(Resize{.mode = "linear"},
                {x, {}, s.graph.add_constant(Tensor::of<float>({4}, {1, 2, 3, 1}))}),
              "Resize");
  EXPECT_LEFT(s(Resize{}, {x, {}, {}, s(Concat{}, {s(ShapeOf{0, 1}, {x}), s.ints({8, 7, 3})})}),
              "Shape Gather Concat Resize");
  EXPECT_LEFT(s(Squeeze{}, {s(Relu{}, {s(Unsqueeze{}, {x, s.ints({1})})}), s.ints({1})}),
              "Reshape Relu Reshape");
}

TEST(RemoveTransposes, CancelAcrossReductions) {
  EXPECT_LEFT(s(Mul{}, {x, s(ReduceMean{}, {x, s.ints({1, 2})})}), "ReduceMean Mul");
  EXPECT_LEFT(s(ReduceMax{{.keepdims = false}}, {x, s.ints({1})}), "ReduceMax");
  EXPECT_LEFT(s(ArgMax{.axis = 2, .keepdims = false}, {x}), "ArgMax");
  EXPECT_LEFT(s(Softmax{}, {x}), "Softmax");
  EXPECT_LEFT(s(LayerNormalization{}, {x, s.random({3})}),
              "Transpose LayerNormalization Transpose");
}

TEST(RemoveTransposes, CancelAroundALayerNormalizationWhoseAxisLandsLast) {
  Sketch s;
  const ValueId y =
      s(LayerNormalization{}, {s.transpose(s.input({2, 3, 4}), {1, 0, 2}), s.random({4})});
  EXPECT_EQ(s.after({s.transpose(y, {1, 0, 2})}, remove_transposes), "LayerNormalization");
}

TEST(RemoveTransposes, LeaveNoneInsideAResidualNetwork) {
  Sketch s;
  const auto conv = [&](ValueId x) {
    return s.transpose(s.conv(s.transpose(x, kToFirst), 3), kToLast);
  };
  ValueId x = s.input({1, 4, 5, 3});
  for (int block = 0; block < 2; ++block)
    x = s(Relu{}, {s(Add{}, {x, conv(s(Tanh{}, {conv(x)}))})});
  EXPECT_EQ(s.after({x}, remove_transposes),
            "Transpose Conv Tanh Conv Add Relu Conv Tanh Conv Add Relu Transpose");
}

TEST(RemoveTransposes, StayWhereMovingWouldTransposeMore) {
  Sketch s;
  const ValueId x = s.transpose(s.input({1, 3, 4, 5}), kToLast);
  const auto after = [&](const ValueIds& outputs) { return s.after(outputs, remove_transposes); };
  EXPECT_EQ(after({s(Relu{}, {x}), s(Tanh{}, {x})}), "Transpose Relu Tanh");
  EXPECT_EQ(after({s(Add{}, {x, s.input({1, 4, 5, 3})})}), "Transpose Add");
  EXPECT_EQ(after({s(Tanh{}, {s(Tile{}, {s(Relu{}, {x}), s.ints({1, 2, 2, 1})})})}),
            "Relu Transpose Tile Tanh");
  EXPECT_EQ(after({s(Softmax{}, {x})}), "Transpose Softmax");
}

TEST(RemoveTransposes, MoveTheIntegersOfAQuantizedTensor) {
  Sketch s;
  const ValueId q = s(QuantizeLinear{}, {s.input({1, 3, 4, 5}), s.scalar(0.1F)});
  EXPECT_EQ(s.after({s.transpose(s(DequantizeLinear{}, {q, s.scalar(0.1F)}), kToLast)},
                    remove_transposes),
            "QuantizeLinear Transpose DequantizeLinear");
}

TEST(RemoveTransposes, TurnUnitAxesIntoAReshape) {
  Sketch s;
  const ValueId x = s.transpose(s.input({Dim::symbol("batch"), 3, 1, 1}), kToLast);
  EXPECT_EQ(s.after({x}, remove_transposes), "Reshape");
  EXPECT_EQ(s.after({s(Flatten{}, {x})}, remove_transposes), "Reshape");
}

TEST(RemoveTransposes, CancelAcrossOthersThatMoveOnlyUnitAxes) {
  Sketch s;
  const ValueId x = s.transpose(s.transpose(s.input({5, 3, 1}), {1, 0, 2}), {0, 2, 1});
  const ValueId y = s.transpose(s.transpose(s(Tanh{}, {x}), {0, 2, 1}), {1, 0, 2});
  EXPECT_EQ(s.after({y}, remove_transposes), "Tanh");
}

TEST(RemoveTransposes, PermuteTheWeightsOfADenseLayer) {
  Sketch s;
  const ValueId x = s.transpose(s.input({Dim::symbol("batch"), 3, 4, 5}), kToLast);
  const ValueId flat = s(Flatten{}, {x});
  EXPECT_EQ(s.after({s(MatMul{}, {flat, s.random({60, 2})})}, remove_transposes), "Reshape MatMul");
  EXPECT_EQ(s.after({s(MatMul{}, {flat, s.quantized({60, 2}, 0)})}, remove_transposes),
            "Reshape DequantizeLinear MatMul");
  EXPECT_EQ(s.after({s(MatMul{}, {s.reshape(x, {-1, 15}), s.random({15, 2})})}, remove_transposes),
            "Transpose Reshape MatMul");
}

size_t transposed_bytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Node& node : graph.nodes()) {
    const TensorType& type = graph.type(node.output());
    if (node.op.is<Transpose>()) bytes += element_count(type.shape()) * size_of(type.dtype);
  }
  return bytes;
}

// Grows a graph of operators that move, and of some that do not.
class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : random_(seed) {
    values_ = {s.input({2, 3, 1, 4}), s.input({3, 3, 3, 3})};
    for (int step = 0; step < 14; ++step) values_.push_back(grow(recent()));
  }

  ValueIds outputs() { return {values_.back(), recent(), recent()}; }

  Sketch s;

 private:
  int64_t below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  ValueId recent() {
    return values_[values_.size() - 1 - below(std::min<size_t>(values_.size(), 4))];
  }

  ValueId like(ValueId x) {
    ValueIds alike = values_;
    std::erase_if(alike, [&](ValueId id) { return s.graph.type(id).dims != s.graph.type(x).dims; });
    return alike[below(alike.size())];
  }

  ValueId grow(ValueId x) {
    const Shape shape = s.graph.type(x).shape();
    const int64_t axis = below(shape.size());
    switch (below(14)) {
      case 0:
        return s(Tanh{}, {x});
      case 1:
        return s(Add{}, {x, like(x)});
      case 2:
        return s(Mul{}, {x, s.random({shape.begin() + axis, shape.end()})});
      case 3:
        return s(Concat{axis}, {x, like(x)});
      case 4:
        return s(ReduceMax{{.keepdims = shape.size() < 3 || below(2) == 0}}, {x, s.ints({axis})});
      case 5:
        return s(Gather{axis}, {x, s.ints({shape[axis] - 1, 0})});
      case 6:
        return s(Trilu{}, {x});
      case 7:
        return s(Unsqueeze{}, {x, s.ints({axis})});
      case 8:
        return s(MatMul{}, {s(Flatten{axis}, {x}),
                            s.random({element_count(shape, axis, std::ssize(shape)), 2})});
      case 9:
        return s(Sub{}, {x, s(ReduceMin{{.keepdims = false}}, {like(x), s.ints({0})})});
      default: {
        Ints perm = iota(std::ssize(shape));
        std::rotate(perm.begin() + below(2), perm.begin() + std::max<int64_t>(axis, 1), perm.end());
        return s.transpose(x, perm);
      }
    }
  }

  std::mt19937 random_;
  ValueIds values_;
};

TEST(RemoveTransposes, NeverLeaveMoreThanTheyFoundInRandomGraphs) {
  for (uint32_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomGraph random(seed);
    const ValueIds outputs = random.outputs();
    random.s.after(outputs, [](Graph& graph) { graph.remove_unused(); });
    const size_t before = transposed_bytes(random.s.result());
    const std::string text = random.s.text();
    random.s.after(outputs, remove_transposes);
    EXPECT_LE(transposed_bytes(random.s.result()), before) << text << "became\n" << random.s.text();
    random.s.after(outputs);
  }
}

}  // namespace
}  // namespace octavo::ops
