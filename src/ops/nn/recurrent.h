// ONNX's recurrent layers. A comment such as (x, bias?) -> y lists an operator's inputs and
// outputs, with ? after an optional one.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// The attributes that the three layers share, with ONNX's meanings.
struct Recurrence {
  Floats activation_alpha;
  Floats activation_beta;
  Strings activations;
  std::optional<float> clip;
  std::string direction = "forward";
  std::optional<int64_t> hidden_size;
  int64_t layout = 0;  // 0 if x is [time, batch, features], and 1 if the batch comes first.
};

// (x, w, r, bias?, lengths?, h?, c?, peepholes?) -> y, h, c. Here and below, w and r are the input
// and recurrent weights, h is the hidden state, and c is the cell state.
struct LSTM {
  Recurrence recurrence;
  bool input_forget = false;
  OCTAVO_OP(LSTM, recurrence.activation_alpha, recurrence.activation_beta, recurrence.activations,
            recurrence.clip, recurrence.direction, recurrence.hidden_size, recurrence.layout,
            input_forget);
};

// (x, w, r, bias?, lengths?, h?) -> y, h
struct GRU {
  Recurrence recurrence;
  bool linear_before_reset = false;
  OCTAVO_OP(GRU, recurrence.activation_alpha, recurrence.activation_beta, recurrence.activations,
            recurrence.clip, recurrence.direction, recurrence.hidden_size, recurrence.layout,
            linear_before_reset);
};

// (x, w, r, bias?, lengths?, h?) -> y, h
struct RNN {
  Recurrence recurrence;
  OCTAVO_OP(RNN, recurrence.activation_alpha, recurrence.activation_beta, recurrence.activations,
            recurrence.clip, recurrence.direction, recurrence.hidden_size, recurrence.layout);
};

}  // namespace octavo::ops
