#include <limits>

#include "compile/engine.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

namespace octavo::testing {
namespace {

TEST(Masks, CompareAndSelectWithBroadcasting) {
  for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64}) {
    for (const Dims& dims : {Dims{}, Dims{3, 1, 1}, Dims{3, 2, 5}}) {
      Sketch s;
      const ValueId a = s.input(dims, dtype);
      const ValueId b = s.random({2, 5}, -1, 1, dtype);
      const ValueId less = s(ops::Less{}, {a, b});
      const ValueId chosen = s(ops::Where{}, {less, a, b});
      const ValueIds outputs = {chosen, s(ops::Equal{}, {chosen, a}),
                                s(ops::Greater{}, {chosen, b}), s(ops::LessOrEqual{}, {b, chosen}),
                                s(ops::GreaterOrEqual{}, {chosen, a})};
      EXPECT_EQ(run_everywhere(s, outputs, 0, true), "logic logic logic logic logic logic");
    }
  }
}

TEST(Masks, CastAndCombineAcrossTasks) {
  Sketch s;
  const ValueId nan = s.scalar(std::numeric_limits<float>::quiet_NaN());
  const ValueId rows = s.input({7, 1}, DType::kBool);
  const ValueId x = s(ops::Where{}, {s.input({5001}, DType::kBool), nan, s.input({7, 5001})});
  const ValueId numbers = s(ops::Equal{}, {x, x});
  const ValueId both = s(ops::And{}, {numbers, rows});
  const ValueId either = s(ops::Or{}, {s(ops::Not{}, {numbers}), rows});
  const ValueId odd = s(ops::Cast{DType::kInt64}, {s(ops::Xor{}, {both, either})});
  EXPECT_EQ(run_everywhere(s, {both, either, odd}, 0, true).find("reference"), std::string::npos);
}

}  // namespace
}  // namespace octavo::testing
