#include "quant/targets/target_profile.h"

namespace octavo::quant {

extern constexpr TargetProfile kOpenVinoProfile{
    .word = "openvino",
    .title = "OpenVINO",
    .prefers_uint8 = true,  // It computes in uint8, and gets a Concat of int8 wrong.
    .hoists_concat_quantizer = true,
};

}  // namespace octavo::quant
