find_package(yaml-cpp REQUIRED)
octavo_layer(quant HOT USES octavo_eval WRAPS yaml-cpp)

# The inner loops of these are plain C++, left to the compiler's vectoriser. GCC vectorizes a loop
# that selects between floats only if it may assume, as Clang does, that they raise no traps.
set_source_files_properties(
  calibration/top_k.cpp equalization/channel_scales.cpp equalization/equalize.cpp
  reconstruction/breakpoints.cpp weights/gptq.cpp weights/headroom.cpp weights/im2col.cpp
  weights/im2col_means.cpp weights/linear_algebra.cpp weights/reconstruct_weights.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
