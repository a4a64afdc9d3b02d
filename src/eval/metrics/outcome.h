// Range checks that the metrics share.
#pragma once

#include <vector>

#include "base/error.h"
#include "octavo/tensor.h"

namespace octavo {

inline const Tensor& chosen_output(const std::vector<Tensor>& outputs, int index) {
  if (index < 0 || index >= std::ssize(outputs)) {
    fail("output {} is to be scored, but the model has {} output(s)", index, outputs.size());
  }
  return outputs[index];
}

inline void check_label(int64_t label, int64_t classes) {
  if (label >= 0 && label < classes) return;
  fail("the label {} is out of range: the model has classes 0 to {}; check `label_offset`", label,
       classes - 1);
}

}  // namespace octavo
