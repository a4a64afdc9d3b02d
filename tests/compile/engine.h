// Helpers that compare the engine's results with the reference interpreter's.
#pragma once

#include <string>

#include "ops/nn/window.h"
#include "support/sketch.h"

namespace octavo::testing {

// Compiles the sketch for every instruction set, runs it on 1 and 3 threads, and expects the
// interpreter's results to within `tolerance` of their range. With `exact`, it also expects the
// same bytes from all of those runs. Returns the kernels of the steps, in order.
std::string run_everywhere(const Sketch& sketch, const ValueIds& outputs, double tolerance,
                           bool exact = false);

ValueId quantize(Sketch& s, ValueId x, float scale, int zero_point, DType dtype = DType::kUInt8);
ValueId dequantize(Sketch& s, ValueId q, float scale, int zero_point);

// Quantizes and then dequantizes.
ValueId round_trip(Sketch& s, ValueId x, float scale, int zero_point, DType dtype = DType::kUInt8);

// The engine adds floats in another order, at worst through Winograd's transforms.
inline constexpr double kFloatTolerance = 2e-5;

// One quantization level of an 8-bit output that uses at least half of its range.
inline constexpr double kOneLevel = 1.01 / 127;

}  // namespace octavo::testing
