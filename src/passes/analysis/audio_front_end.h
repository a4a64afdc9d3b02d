// Finds the layers of a signal's front end: waveform -> Fourier or learned filter bank -> magnitude
// -> mel filter bank -> logarithm. Quantizing these to 8 bits loses the quiet parts: their inputs
// span 60 dB or more between loud and quiet sounds, and between strong and weak bands. Eight bits
// span 48 dB, whatever the calibration samples show.
//
// The analysis is a forward data-flow pass from the float inputs, which stops at a logarithm, at a
// layer (Conv, ConvTranspose or MatMul) that reads another layer through a Relu, Clip or Max, and
// at any operator that a front end does not use. It goes by operators and shapes, never by names.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/graph.h"

namespace octavo {

struct AudioFrontEnd {
  std::set<size_t> waveform_inputs;           // Indices into the graph's inputs.
  std::map<std::string, std::string> layers;  // By node name: why it needs its dynamic range.
};

// The graph must be optimized. Layers in the bodies of its nodes are found too.
AudioFrontEnd find_audio_front_end(const Graph& graph);

}  // namespace octavo
