#include "quant/targets/target_profile.h"

namespace octavo::quant {

// Octavo's engine runs whatever lies between two layers in an epilogue or in float.
extern constexpr TargetProfile kOctavoProfile{
    .word = "octavo",
    .title = "Octavo",
    .chooses_int16_depth = true,
    .quantizes_between_convolutions = false,
    .fuses_channel_scales = true,
};

}  // namespace octavo::quant
