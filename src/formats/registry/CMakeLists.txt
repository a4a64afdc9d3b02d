# The runtime library has this file in place of the layer: see cmake/libraries.cmake.
set_source_files_properties(oct_only.cpp PROPERTIES HEADER_FILE_ONLY ON)
octavo_layer(registry USES octavo_onnx octavo_caffe octavo_tensorflow octavo_tflite octavo_openvino)
