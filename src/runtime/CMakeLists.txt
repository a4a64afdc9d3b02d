octavo_layer(runtime HOT USES octavo_kernels octavo_ops)

# The inner loops of these are plain C++, left to the compiler's vectoriser.
set_source_files_properties(
  cpu/conv/weights.cpp cpu/conv/overlap_add.cpp cpu/movement/resize.cpp
  cpu/reduce/min_max.cpp PROPERTIES COMPILE_OPTIONS -O3)
