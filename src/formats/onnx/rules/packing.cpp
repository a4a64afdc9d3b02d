// Pack and Unpack, which store small integer codes as a stream of bits. Both are changes of radix:
// codes become groups, groups become bits, and bits become words.
#include <bit>

#include "base/error.h"
#include "formats/onnx/rules/rules.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"

namespace octavo::onnx {
namespace {

struct Packing {
  int64_t radix = 2;
  int64_t group_size = 1;
  int64_t group_bits = 0;
};

Packing packing_of(Call& call) {
  Packing packing;
  if (const auto bits = call.attributes.find<int64_t>("bits")) {
    if (*bits < 1 || *bits > 8) fail("bits is {}, but must be from 1 to 8", *bits);
    packing.radix = int64_t{1} << *bits;
  } else {
    packing = {call.attributes.get<int64_t>("radix"), call.attributes.get<int64_t>("group_size")};
  }
  if (packing.radix < 2 || packing.group_size < 1) fail("its radix or group_size is too small");
  int64_t limit = 1;
  for (int64_t i = 0; i < packing.group_size; ++i) {
    if (__builtin_mul_overflow(limit, packing.radix, &limit)) fail("its groups exceed 63 bits");
  }
  packing.group_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(limit - 1)));
  return packing;
}

Term powers(Term like, int64_t radix, int64_t count) {
  Ints values = {1};
  while (std::ssize(values) < count) values.push_back(values.back() * radix);
  return like.ints(values);
}

Term with_last_axes(Term x, Term shape, int64_t dropped) {
  const Term target = concat({slice(shape_of(x), 0, 0, -dropped), shape});
  return emit(ops::Reshape{.allowzero = true}, {x, target});
}

// Each `count` digits along the last axis, lowest first and padded with zeros, become one number.
Term join_digits(Term digits, int64_t radix, int64_t count) {
  const Term size = digits.ints({count});
  const Term numbers = (extent(digits, -1) + size - 1) / size;
  const Term pads =
      concat({digits.ints(Ints(2 * digits.rank() - 1, 0)), numbers * size - extent(digits, -1)});
  const Term rows = with_last_axes(emit(ops::Pad{}, {digits, pads}), concat({numbers, size}), 1);
  return squeeze(sum(rows * powers(digits, radix, count), {rows.rank() - 1}), {-1});
}

Term split_digits(Term numbers, int64_t radix, int64_t count) {
  const Term digits =
      modulo(unsqueeze(numbers, {-1}) / powers(numbers, radix, count), numbers.ints({radix}));
  return with_last_axes(digits, extent(numbers, -1) * numbers.ints({count}), 2);
}

Terms pack(Call& call) {
  const auto [radix, group_size, group_bits] = packing_of(call);
  const auto axis = call.attributes.get<int64_t>("axis", -1);
  const DType word = call.dtype_attribute("output_type").value_or(DType::kUInt8);
  if (word != DType::kUInt8 && word != DType::kUInt32) fail("its words must be uint8 or uint32");
  const Term codes = swap_axes(cast(call.input(0), DType::kInt64), axis, -1);
  const Term bits = split_digits(join_digits(codes, radix, group_size), 2, group_bits);
  return {swap_axes(cast(join_digits(bits, 2, word == DType::kUInt8 ? 8 : 32), word), axis, -1)};
}

Terms unpack(Call& call) {
  const auto [radix, group_size, group_bits] = packing_of(call);
  const auto axis = call.attributes.get<int64_t>("axis", -1);
  const DType word = call.input(0).dtype();
  if (word != DType::kUInt8 && word != DType::kUInt32) fail("its words must be uint8 or uint32");
  const Term words = swap_axes(cast(call.input(0), DType::kInt64), axis, -1);
  const Term bits = split_digits(words, 2, word == DType::kUInt8 ? 8 : 32);
  const Term codes = split_digits(join_digits(bits, 2, group_bits), radix, group_size);
  const Term wanted = slice(codes, -1, codes.ints({0}), reshape(call.input(1), Ints{1}));
  return {swap_axes(cast(wanted, DType::kUInt8), axis, -1)};
}

}  // namespace

ImportRules packing_rules() {
  return {{"Pack", {pack, 1, "Arithmetic"}}, {"Unpack", {unpack, 2, "Arithmetic"}}};
}

}  // namespace octavo::onnx
