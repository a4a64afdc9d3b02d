#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>

#include "base/error.h"

namespace octavo {
namespace {

struct Traits {
  std::string_view name;
  size_t size;
};

// In the order of DType.
constexpr std::array<Traits, 13> kTraits = {{{"float32", 4},
                                             {"float64", 8},
                                             {"float16", 2},
                                             {"bfloat16", 2},
                                             {"int8", 1},
                                             {"int16", 2},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"uint8", 1},
                                             {"uint16", 2},
                                             {"uint32", 4},
                                             {"uint64", 8},
                                             {"bool", 1}}};

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
// Files may hold any byte for "true", which C++'s bool may not.
struct Bool {
  uint8_t byte;
};

template <class T>
T widen(T value) {
  return value;
}
float widen(Float16 value) { return float16_to_float(value.bits); }
float widen(BFloat16 value) { return bfloat16_to_float(value.bits); }
uint8_t widen(Bool value) { return value.byte != 0 ? 1 : 0; }

int64_t truncate(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(value, -0x1p63));
}

template <class To, class From>
To narrow(From value) {
  if constexpr (std::is_same_v<To, Float16>) {
    return {float_to_float16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return {float_to_bfloat16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(truncate(value));
  } else {
    return static_cast<To>(value);
  }
}

// The C++ type that stores an element, in the order of DType.
using StorageTypes = std::tuple<float, double, Float16, BFloat16, int8_t, int16_t, int32_t, int64_t,
                                uint8_t, uint16_t, uint32_t, uint64_t, Bool>;

// Calls `body` with a value of the storage type of `dtype`.
template <size_t kIndex = 0, class Body>
void with_storage_type(DType dtype, const Body& body) {
  if constexpr (kIndex < std::tuple_size_v<StorageTypes>) {
    if (static_cast<size_t>(dtype) != kIndex) return with_storage_type<kIndex + 1>(dtype, body);
    body(std::tuple_element_t<kIndex, StorageTypes>{});
  }
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  convert_elements(tensor.dtype(), tensor.bytes(), dtype_of<T>(), values.data(), tensor.size());
  return values;
}

template <class T>
Tensor from_vector(DType dtype, Shape shape, const std::vector<T>& values) {
  if (element_count(shape) != std::ssize(values)) {
    fail("{} values do not fill shape {}", values.size(), to_string(shape));
  }
  Tensor tensor(dtype, std::move(shape));
  convert_elements(dtype_of<T>(), values.data(), dtype, tensor.bytes(), tensor.size());
  return tensor;
}

}  // namespace

void convert_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  with_storage_type(from, [&]<class From>(From) {
    with_storage_type(to, [&]<class To>(To) {
      const auto* in = static_cast<const From*>(source);
      auto* out = static_cast<To*>(target);
      for (int64_t i = 0; i < count; ++i) out[i] = narrow<To>(widen(in[i]));
    });
  });
}

size_t size_of(DType dtype) { return kTraits[static_cast<size_t>(dtype)].size; }
std::string_view name_of(DType dtype) { return kTraits[static_cast<size_t>(dtype)].name; }

bool is_float(DType dtype) { return dtype <= DType::kBFloat16; }
bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUInt64; }
bool is_signed_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t lowest_of(DType dtype) { return is_signed_integer(dtype) ? -highest_of(dtype) - 1 : 0; }

int64_t highest_of(DType dtype) {
  OCTAVO_ASSERT(is_integer(dtype));
  const size_t bits = size_of(dtype) * 8 - (is_signed_integer(dtype) ? 1 : 0);
  return bits >= 63 ? std::numeric_limits<int64_t>::max() : (int64_t{1} << bits) - 1;
}

bool holds_all(DType dtype, const std::vector<double>& values) {
  if (is_float(dtype)) return true;
  const double lowest = dtype == DType::kBool ? 0 : static_cast<double>(lowest_of(dtype));
  const double highest = dtype == DType::kBool ? 1 : static_cast<double>(highest_of(dtype));
  return std::ranges::all_of(values, [&](double value) {
    return value >= lowest && value <= highest && value == std::floor(value);
  });
}

float float16_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  // The shifted exponent is too low by 112, the difference of the two biases (127 - 15).
  const float value = magnitude >= 0x7c00U ? std::bit_cast<float>(0x7f800000U | magnitude << 13)
                                           : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -value : value;
}

uint16_t float_to_float16(float value) {
  const uint32_t sign = std::signbit(value) ? 0x8000U : 0U;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return static_cast<uint16_t>(sign | 0x7e00U);
  if (magnitude >= 65520.0F) return static_cast<uint16_t>(sign | 0x7c00U);
  if (magnitude < 0x1p-14F) {
    return static_cast<uint16_t>(sign | static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F)));
  }
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return static_cast<uint16_t>(sign | (bits + 0xfffU + (bits >> 13 & 1U)) >> 13);
}

float bfloat16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t float_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<uint16_t>(bits >> 16 | 0x40U);
  return static_cast<uint16_t>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

Tensor cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert_elements(tensor.dtype(), tensor.bytes(), dtype, result.bytes(), tensor.size());
  return result;
}

std::vector<double> to_doubles(const Tensor& tensor) { return to_vector<double>(tensor); }
Floats to_floats(const Tensor& tensor) { return to_vector<float>(tensor); }
Ints to_ints(const Tensor& tensor) { return to_vector<int64_t>(tensor); }

Tensor from_doubles(DType dtype, Shape shape, const std::vector<double>& values) {
  return from_vector(dtype, std::move(shape), values);
}

Tensor from_ints(DType dtype, Shape shape, const Ints& values) {
  return from_vector(dtype, std::move(shape), values);
}

double scalar_of(const Tensor& tensor) {
  if (tensor.size() != 1) fail("expected one value, but found shape {}", to_string(tensor.shape()));
  return to_doubles(tensor)[0];
}

}  // namespace octavo
