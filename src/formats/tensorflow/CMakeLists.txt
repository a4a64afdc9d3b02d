octavo_layer(tensorflow USES octavo_formats TESTS_USE octavo_interp)
octavo_proto(tensorflow schema.proto)
if(OCTAVO_FUZZ)
  set_source_files_properties(file/checkpoint.cpp PROPERTIES
    COMPILE_DEFINITIONS FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION SKIP_PRECOMPILE_HEADERS ON)
endif()
