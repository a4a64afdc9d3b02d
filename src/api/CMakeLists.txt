# This file is the runtime library's alone: see cmake/libraries.cmake.
set_source_files_properties(oct_only.cpp PROPERTIES HEADER_FILE_ONLY ON)
octavo_layer(api WRAPS ${CMAKE_DL_LIBS} USES
  octavo_data octavo_interp octavo_runtime octavo_passes octavo_eval
  octavo_oct octavo_onnx octavo_caffe octavo_tensorflow octavo_tflite octavo_openvino
  octavo_compile octavo_quant octavo_tune octavo_report)
set_source_files_properties(model.cpp PROPERTIES
  COMPILE_DEFINITIONS "OCTAVO_VERSION=\"${PROJECT_VERSION}\"")
