#include "runtime/epilogue.h"

#include <cmath>

namespace octavo::engine {

bool Epilogue::has_clamp() const { return !std::isinf(clamp.low) || !std::isinf(clamp.high); }

bool Epilogue::can_append(Stage stage) const {
  if (concat_channels > 0) return false;
  const bool is_real = output.dtype() == DType::kFloat32;
  const bool is_linear = is_real && !has_activation() && !has_clamp();
  // The stages that exclude a dynamic scale are folded into constant scales when they are prepared.
  switch (stage) {
    case Stage::kDynamicScale:
      return is_linear && !has_dynamic_scale && !has_bias && !has_residual;
    case Stage::kBias:
      return is_linear && !has_bias && !has_residual;
    case Stage::kRequantizedResidual:
      // The present output quantizer and clamp become the intermediate ones.
      return output.dtype() == DType::kUInt8 && !has_residual && !has_activation() &&
             !has_multipliers;
    case Stage::kResidual:
      return is_linear && !has_residual;
    case Stage::kActivation:
      return is_linear && !has_dynamic_scale;
    case Stage::kMultipliers:
      // A clamp that is already there has to move forward, into the place of the activation.
      return is_real && !has_dynamic_scale && !(has_clamp() && has_activation());
    case Stage::kClamp:
      return is_real;
    case Stage::kQuantize:
      return is_real && !has_dynamic_scale;
    case Stage::kConcat:
      break;
  }
  return true;
}

}  // namespace octavo::engine
