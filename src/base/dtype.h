// Element types and conversions between them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

bool is_float(DType dtype);
bool is_integer(DType dtype);  // False for bool.
bool is_signed_integer(DType dtype);

// The inverse of name_of().
std::optional<DType> parse_dtype(std::string_view name);

// The minimum and maximum of an integer type. For uint64 the maximum is that of int64.
int64_t lowest_of(DType dtype);
int64_t highest_of(DType dtype);

// Returns whether `dtype` can hold every value. A float type always can, as it may round.
bool holds_all(DType dtype, const std::vector<double>& values);

// IEEE binary16 and bfloat16, rounding to nearest with ties to even.
float float16_to_float(uint16_t bits);
uint16_t float_to_float16(float value);
float bfloat16_to_float(uint16_t bits);
uint16_t float_to_bfloat16(float value);

// Converts as ONNX's Cast does: a float truncates to int64 (saturating, NaN to 0), an integer wraps
// to the target's width, and non-zero is true. Shares the elements if the type is the same.
Tensor cast(const Tensor& tensor, DType dtype);

// The elements of a tensor of any type, converted as by cast().
std::vector<double> to_doubles(const Tensor& tensor);
Floats to_floats(const Tensor& tensor);
Ints to_ints(const Tensor& tensor);

// A tensor of any type from values converted as by cast().
Tensor from_doubles(DType dtype, Shape shape, const std::vector<double>& values);
Tensor from_ints(DType dtype, Shape shape, const Ints& values);

// The only element of a tensor. Throws if it has more, or none.
double scalar_of(const Tensor& tensor);

// Converts `count` elements in raw memory, as cast() does.
void convert_elements(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace octavo
