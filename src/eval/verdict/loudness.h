// Attenuates audio inputs. Calibration samples are seldom as quiet as what a deployed model hears.
#pragma once

#include "octavo/tensor.h"

namespace octavo {

// Returns the waveform, `decibels` quieter. A tensor that is not float, or whose mean is over half
// of its RMS in magnitude, is not taken for audio and is returned as it is.
Tensor attenuated(const Tensor& waveform, double decibels);

// Returns 10 to 40 dB, drawn from a hash of the tensor, so that the samples' order has no effect.
double random_attenuation_db(const Tensor& waveform);

}  // namespace octavo
