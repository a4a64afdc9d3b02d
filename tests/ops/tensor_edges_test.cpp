// The tensor operators at the edges that ONNX's own cases leave out.
#include <gtest/gtest.h>

#include <cmath>

#include "base/dtype.h"
#include "ir/op_context.h"
#include "octavo/error.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"
#include "ops/registry.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/sorting.h"
#include "support/checks.h"

namespace octavo::ops {
namespace {

using testing::refuses;

constexpr int64_t kOdd = (int64_t{1} << 60) + 1;  // No double holds it.

Tensor list(const Ints& values, DType dtype = DType::kInt64) {
  return from_ints(dtype, {std::ssize(values)}, values);
}
Tensor reals(const Floats& values) { return Tensor::of({std::ssize(values)}, values); }
Ints ints(const Op& op, const std::vector<Tensor>& inputs) {
  return to_ints(evaluate(op, inputs)[0]);
}

TEST(IntegerArithmetic, IsExactIn64Bits) {
  EXPECT_EQ(ints(Add{}, {list({kOdd}), list({2})}), Ints{kOdd + 2});
  EXPECT_EQ(ints(Abs{}, {list({-kOdd})}), Ints{kOdd});
  EXPECT_EQ(ints(Equal{}, {list({kOdd}), list({kOdd - 1})}), Ints{0});
  EXPECT_EQ(ints(Pow{}, {list({3, -1, 2}), list({39, -3, -1})}),
            (Ints{4052555153018976267, -1, 0}));
  EXPECT_EQ(ints(Clip{}, {list({kOdd + 5}), {}, list({kOdd})}), Ints{kOdd});
  EXPECT_EQ(ints(ReduceSum{}, {list({kOdd, 2})}), Ints{kOdd + 2});
  EXPECT_EQ(ints(CumSum{}, {list({kOdd, 2}), list({0})}), (Ints{kOdd, kOdd + 2}));
  EXPECT_EQ(ints(ArgMax{}, {list({kOdd - 1, kOdd})}), Ints{1});
}

TEST(IntegerArithmetic, WrapsInsteadOfOverflowing) {
  EXPECT_EQ(ints(Add{}, {list({INT64_MAX}), list({1})}), Ints{INT64_MIN});
  EXPECT_EQ(ints(Mul{}, {list({100}, DType::kInt8), list({2}, DType::kInt8)}), Ints{-56});
  EXPECT_EQ(ints(Div{}, {list({INT64_MIN, -7}), list({-1, 2})}), (Ints{INT64_MIN, -3}));
  EXPECT_EQ(ints(Mod{}, {list({INT64_MIN, -7, 7}), list({-1, 2, -2})}), (Ints{0, 1, -1}));
}

TEST(IntegerArithmetic, OrdersLargeUnsignedValues) {
  const Tensor values = Tensor::of<uint64_t>({2}, {1, UINT64_MAX});
  EXPECT_EQ(ints(Greater{}, {values, Tensor::scalar<uint64_t>(2)}), (Ints{0, 1}));
  EXPECT_EQ(ints(ArgMax{}, {values}), Ints{1});
  EXPECT_EQ(ints(ReduceMin{}, {values}), Ints{1});
}

TEST(IntegerArithmetic, RefusesToDivideByZero) {
  EXPECT_TRUE(refuses([] { evaluate(Div{}, {list({1}), list({0})}); }, {"divided by zero"}));
  EXPECT_TRUE(refuses([] { evaluate(Mod{}, {list({1}), list({0})}); }, {"divided by zero"}));
}

TEST(Quantization, RoundsAsFloat32Does) {
  const Tensor zero = Tensor::scalar<int8_t>(1);
  EXPECT_EQ(
      ints(QuantizeLinear{}, {reals({0.5F, 1.5F, -2.5F, 1e30F, -INFINITY}), reals({1}), zero}),
      (Ints{1, 3, -1, 127, -128}));
  EXPECT_EQ(ints(DequantizeLinear{}, {list({(1 << 24) + 1}, DType::kInt32), reals({3})}),
            Ints{3 << 24});
}

TEST(DataMovement, TakesExtremeBounds) {
  const Tensor x = list({0, 1, 2});
  EXPECT_EQ(ints(Slice{}, {x, list({INT64_MAX}), list({INT64_MIN}), list({0}), list({INT64_MIN})}),
            Ints{2});
  EXPECT_EQ(ints(Slice{}, {x, list({INT64_MIN}), list({INT64_MAX}), list({0}), list({INT64_MAX})}),
            Ints{0});
  EXPECT_EQ(ints(Pad{"reflect"}, {x, list({5, 0})}), (Ints{1, 0, 1, 2, 1, 0, 1, 2}));
  EXPECT_EQ(ints(Pad{"wrap"}, {x, list({-1, 3})}), (Ints{1, 2, 1, 2, 1}));
  EXPECT_EQ(ints(Trilu{}, {x.reshaped({1, 3}), list({INT64_MIN})}), (Ints{0, 1, 2}));
  EXPECT_EQ(ints(Range{}, {list({INT64_MIN}), list({INT64_MAX}), list({INT64_MAX})}),
            (Ints{INT64_MIN, -1, INT64_MAX - 1}));
}

TEST(DataMovement, RefusesIndicesOutOfRange) {
  const Tensor x = reals({1, 2, 3});
  EXPECT_TRUE(refuses([&] { evaluate(Gather{}, {x, list({3})}); }, {"index 3"}));
  EXPECT_TRUE(refuses([&] { evaluate(GatherND{}, {x, list({-4})}); }, {"index -4"}));
  EXPECT_TRUE(refuses(
      [&] {
        evaluate(ScatterElements{}, {x, list({3}), reals({0})});
      },
      {"index 3"}));
  EXPECT_TRUE(refuses(
      [&] {
        evaluate(Compress{}, {x, list({0, 0, 0, 1}, DType::kBool)});
      },
      {"index 3"}));
}

TEST(Sorting, PutsNanAboveEverythingAndKeepsTiesInOrder) {
  const std::vector<Tensor> top =
      evaluate(TopK{}, {reals({0, NAN, -0.0F, INFINITY, -1}), list({4})}, 2);
  EXPECT_EQ(to_ints(top[1]), (Ints{1, 3, 0, 2}));
}

// Every operator must accept or refuse any mixture of these, and fail in no other way.
TEST(TensorOperators, CopeWithEmptyAndMismatchedInputs) {
  const std::vector<Tensor> pool = {Tensor(),
                                    Tensor::scalar(2.0F),
                                    reals({}),
                                    reals({1, -2}),
                                    Tensor(DType::kFloat32, {2, 0}),
                                    Tensor(DType::kFloat32, {1, 2, 1, 2}),
                                    Tensor::scalar<int64_t>(-1),
                                    list({}),
                                    list({0}),
                                    list({1, 0}),
                                    Tensor(DType::kInt64, {2, 0}),
                                    list({1, 0}, DType::kBool)};
  const std::string families =
      "binary shape generate movement indexing reduce sorting quantization activation";
  int accepted = 0;
  for (const auto& [name, entry] : registry().entries()) {
    if (families.find(entry.family) == std::string::npos) continue;
    Ints picks(3, 0);
    do {
      std::vector<Tensor> inputs = permuted(pool, picks);
      while (!inputs.empty() && !inputs.back()) inputs.pop_back();
      try {
        evaluate(entry.defaults, inputs);
        ++accepted;
      } catch (const Error& error) {
        ASSERT_NE(error.kind(), ErrorKind::kInternal) << name << to_string(picks) << error.what();
      }
    } while (next_index(picks, Shape(3, std::ssize(pool))));
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace octavo::ops
