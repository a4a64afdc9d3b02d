find_package(yaml-cpp REQUIRED)
octavo_layer(quant HOT USES octavo_eval WRAPS yaml-cpp)

# The inner loops of these are plain C++, left to the compiler's vectoriser.
set_source_files_properties(
  equalization/channel_scales.cpp equalization/equalize.cpp reconstruction/breakpoints.cpp
  weights/gptq.cpp weights/im2col.cpp weights/im2col_means.cpp
  weights/linear_algebra.cpp weights/reconstruct_weights.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
