// ONNX's operators, with its attributes, that sample a feature map at coordinates given as input.
#pragma once

#include "ir/op.h"

namespace octavo::ops {

// (x, grid), where the grid has coordinates from -1 to 1 for each output pixel.
struct GridSample {
  bool align_corners = false;
  std::string mode = "linear";
  std::string padding_mode = "zeros";
  OCTAVO_OP(GridSample, align_corners, mode, padding_mode);
};

// (x, regions, batch indices). Pools each region to a fixed size (He et al. 2017, Mask R-CNN).
struct RoiAlign {
  std::string coordinate_transformation_mode = "half_pixel";
  std::string mode = "avg";
  int64_t output_height = 1;
  int64_t output_width = 1;
  int64_t sampling_ratio = 0;
  float spatial_scale = 1;
  OCTAVO_OP(RoiAlign, coordinate_transformation_mode, mode, output_height, output_width,
            sampling_ratio, spatial_scale);
};

}  // namespace octavo::ops
