// Judging the engine by the interpreter.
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

// Both in a row.
ValueId round_trip(Sketch& s, ValueId x, float scale, int zero_point, DType dtype = DType::kUInt8);

// Float sums in another order, through Winograd's transforms at worst.
inline constexpr double kFloatTolerance = 2e-5;

// One step of an 8-bit output that uses at least half of its range.
inline constexpr double kOneStep = 1.01 / 127;

}  // namespace octavo::testing
