// Decodes the ways of storing numbers that several formats share.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "octavo/tensor.h"

namespace octavo {

// Removes a varint (7 bits a byte, the lowest first) from the front of `bytes`, and returns it.
// Returns nullopt if it is cut short or longer than 10 bytes.
inline std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Widens packed integers of 2 or 4 bits to `dtype`, which is int8 or uint8. The first element of a
// byte is in its low bits. `packed` must hold all the elements of `shape`.
inline Tensor unpack_sub_byte(std::span<const std::byte> packed, int bits, DType dtype,
                              Shape shape) {
  Tensor result(dtype, std::move(shape));
  const int levels = 1 << bits;
  for (int64_t i = 0; i < result.size(); ++i) {
    const int code = std::to_integer<int>(packed[i * bits / 8] >> (i * bits % 8)) % levels;
    const bool negative = dtype == DType::kInt8 && code >= levels / 2;
    result.bytes()[i] = static_cast<std::byte>(negative ? code - levels : code);
  }
  return result;
}

}  // namespace octavo
