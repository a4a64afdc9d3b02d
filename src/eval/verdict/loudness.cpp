#include "eval/verdict/loudness.h"

#include <cmath>

#include "base/dtype.h"
#include "base/hash.h"

namespace octavo {

Tensor attenuated(const Tensor& waveform, double decibels) {
  constexpr double kMaxOffset = 0.5;  // Of the root mean square.
  if (!is_float(waveform.dtype())) return waveform;
  std::vector<double> values = to_doubles(waveform);
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  if (std::abs(sum) > kMaxOffset * std::sqrt(squares * static_cast<double>(values.size())))
    return waveform;
  const double gain = std::pow(10, -decibels / 20);
  for (double& value : values) value *= gain;
  return from_doubles(waveform.dtype(), waveform.shape(), values);
}

double random_attenuation_db(const Tensor& waveform) {
  return static_cast<double>(10 + hash_bytes({waveform.bytes(), waveform.byte_size()}, 0) % 31);
}

}  // namespace octavo
