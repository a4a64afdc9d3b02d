// Quieter copies of waveforms. Samples are seldom as quiet as what a model hears once it is
// deployed.
#pragma once

#include "octavo/tensor.h"

namespace octavo {

// The waveform at a lower level. A tensor that does not swing around zero is no sound, and is
// returned as it is.
Tensor attenuated(const Tensor& waveform, double decibels);

// From 10 to 40 dB. It is drawn from the tensor's contents, so the order of samples has no effect.
double random_attenuation_db(const Tensor& waveform);

}  // namespace octavo
