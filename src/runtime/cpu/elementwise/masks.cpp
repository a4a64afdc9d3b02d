// What attention masks are made with: casts, comparisons, logic and selection.
#include <algorithm>
#include <array>
#include <functional>

#include "base/convert.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/strided_walk.h"

namespace octavo {
namespace {

// A stretch of the output, and of each input. An input's step is 1, or 0 if it repeats.
struct Row {
  std::array<const std::byte*, 3> inputs;
  std::array<int64_t, 3> steps;
  std::byte* output;
  int64_t count;

  template <class T>
  T get(size_t input, int64_t i) const {
    return reinterpret_cast<const T*>(inputs[input])[i * steps[input]];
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

// Null for a type that is left to the reference code.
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

int64_t width_of(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

}  // namespace

std::optional<OpKernel> prepare_cast(const PrepareContext& binding) {
  const DType from = binding.dtype(0);
  const DType to = binding.outputs[0].type.dtype;
  const int64_t count = count_of(binding.outputs[0].type);
  const auto run = [=](const KernelContext& frame) {
    frame.for_ranges(count, width_of(to), [&](int64_t begin, int64_t end, std::byte*) {
      convert_elements(from, frame.input(0) + begin * width_of(from), to,
                       frame.output() + begin * width_of(to), end - begin);
    });
  };
  return OpKernel{.run = run, .kernel = "cast"};
}

std::optional<OpKernel> prepare_logic(const PrepareContext& binding) {
  const size_t arity = binding.inputs.size();
  const MaskFunction function = row_function(binding.op.name(), binding.dtype(arity - 1));
  if (function == nullptr) return std::nullopt;
  StridedWalk walk{binding.output_shape()};
  Ints widths;
  for (size_t input = 0; input < arity; ++input) {
    walk.strides.push_back(broadcast_strides(binding.shape(input), walk.shape));
    widths.push_back(width_of(binding.dtype(input)));
  }
  walk.simplify(1);
  const int64_t count = count_of(binding.outputs[0].type);
  const int64_t width = width_of(binding.outputs[0].type.dtype);
  const auto run = [=](const KernelContext& frame) {
    frame.for_ranges(count, width, [&](int64_t at, int64_t end, std::byte*) {
      const int64_t length = walk.shape.back();
      for (Row row{}; at < end; at += row.count) {
        for (size_t i = 0; i < arity; ++i) {
          row.inputs[i] = frame.input(i) + walk.offset(i, at, walk.shape.size()) * widths[i];
          row.steps[i] = walk.strides[i].back();
        }
        row.output = frame.output() + at * width;
        row.count = std::min(end - at, length - at % length);
        function(row);
      }
    });
  };
  return OpKernel{.run = run, .kernel = "logic"};
}

}  // namespace octavo
