// Attenuates audio inputs. Calibration samples are seldom as quiet as what a deployed model hears.
#pragma once

#include "octavo/tensor.h"

namespace octavo {

// Returns the waveform at a lower level. A tensor that does not swing around zero is not audio, and
// is returned as it is.
Tensor attenuated(const Tensor& waveform, double decibels);

// Returns 10 to 40 dB, drawn from a hash of the tensor, so that the samples' order has no effect.
double random_attenuation_db(const Tensor& waveform);

}  // namespace octavo
