// Cast, the comparisons, the logical operators and Where, of which attention masks are made.
#include <algorithm>
#include <array>
#include <functional>

#include "base/dtype.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {
namespace {

// A range of the output, and of each input. An input's stride is 1, or 0 if it is broadcast.
struct Row {
  std::array<const std::byte*, 3> inputs;
  std::array<int64_t, 3> strides;
  std::byte* output;
  int64_t count;

  template <class T>
  T get(size_t input, int64_t i) const {
    return reinterpret_cast<const T*>(inputs[input])[i * strides[input]];
  }
};

using MaskFunction = void (*)(Row);

// Elements are stored as Stored, and count as Value: any byte but 0 is a true bool.
template <class Stored, class Value, class Test>
void test_row(Row row) {
  for (int64_t i = 0; i < row.count; ++i) {
    const bool holds = Test()(Value(row.get<Stored>(0, i)), Value(row.get<Stored>(1, i)));
    row.output[i] = static_cast<std::byte>(holds);
  }
}

void negate_row(Row row) {
  for (int64_t i = 0; i < row.count; ++i) {
    row.output[i] = static_cast<std::byte>(row.get<uint8_t>(0, i) == 0);
  }
}

template <class T>
void select_row(Row row) {
  for (int64_t i = 0; i < row.count; ++i) {
    reinterpret_cast<T*>(row.output)[i] = row.get<T>(row.get<uint8_t>(0, i) != 0 ? 1 : 2, i);
  }
}

template <class Test>
MaskFunction test_for(DType dtype) {
  if (dtype == DType::kFloat32) return test_row<float, float, Test>;
  if (dtype == DType::kInt32) return test_row<int32_t, int32_t, Test>;
  if (dtype == DType::kInt64) return test_row<int64_t, int64_t, Test>;
  return dtype == DType::kBool ? test_row<uint8_t, bool, Test> : nullptr;
}

// Returns null for a type that is left to the reference code.
MaskFunction row_function(std::string_view op, DType dtype) {
  if (op == "Not") return negate_row;
  if (op == "And") return test_row<uint8_t, bool, std::logical_and<>>;
  if (op == "Or") return test_row<uint8_t, bool, std::logical_or<>>;
  if (op == "Xor") return test_row<uint8_t, bool, std::not_equal_to<>>;
  if (op == "Equal") return test_for<std::equal_to<>>(dtype);
  if (op == "Less") return test_for<std::less<>>(dtype);
  if (op == "LessOrEqual") return test_for<std::less_equal<>>(dtype);
  if (op == "Greater") return test_for<std::greater<>>(dtype);
  if (op == "GreaterOrEqual") return test_for<std::greater_equal<>>(dtype);
  if (size_of(dtype) == 1) return select_row<uint8_t>;
  if (size_of(dtype) == 4) return select_row<uint32_t>;
  return size_of(dtype) == 8 ? select_row<uint64_t> : nullptr;
}

}  // namespace

std::optional<OpKernel> prepare_cast(const PrepareContext& node) {
  const DType from = node.dtype(0);
  const DType to = node.outputs[0].type.dtype;
  const int64_t count = count_of(node.outputs[0].type);
  const auto run = [=](const KernelContext& context) {
    context.for_ranges(count, element_bytes(to), [&](int64_t begin, int64_t end, std::byte*) {
      convert_elements(from, context.input(0) + begin * element_bytes(from), to,
                       context.output() + begin * element_bytes(to), end - begin);
    });
  };
  return OpKernel{.run = run, .kernel = "cast"};
}

std::optional<OpKernel> prepare_logic(const PrepareContext& node) {
  const size_t arity = node.inputs.size();
  const MaskFunction function = row_function(node.op.name(), node.dtype(arity - 1));
  if (function == nullptr) return std::nullopt;
  StridedWalk walk{node.output_shape()};
  Ints widths;
  for (size_t input = 0; input < arity; ++input) {
    walk.strides.push_back(broadcast_strides(node.shape(input), walk.shape));
    widths.push_back(element_bytes(node.dtype(input)));
  }
  walk.simplify(1);
  const int64_t count = count_of(node.outputs[0].type);
  const int64_t width = element_bytes(node.outputs[0].type.dtype);
  const auto run = [=](const KernelContext& context) {
    context.for_ranges(count, width, [&](int64_t at, int64_t end, std::byte*) {
      const int64_t length = walk.shape.back();
      for (Row row{}; at < end; at += row.count) {
        for (size_t i = 0; i < arity; ++i) {
          row.inputs[i] = context.input(i) + walk.offset(i, at, walk.shape.size()) * widths[i];
          row.strides[i] = walk.strides[i].back();
        }
        row.output = context.output() + at * width;
        row.count = std::min(end - at, length - at % length);
        function(row);
      }
    });
  };
  return OpKernel{.run = run, .kernel = "logic"};
}

}  // namespace octavo
