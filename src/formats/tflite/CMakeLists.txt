find_package(FlatBuffers REQUIRED)
octavo_layer(tflite USES octavo_formats octavo_data WRAPS flatbuffers::flatbuffers_shared
  TESTS_USE octavo_compile octavo_interp octavo_passes)

# flatc writes the C++ for schema.fbs, and a header with the schema itself, for reflection.
find_program(OCTAVO_FLATC flatc REQUIRED)
set(generated "${PROJECT_BINARY_DIR}/generated")
set(folder "${generated}/formats/tflite")
set(headers "${folder}/schema_generated.h" "${folder}/schema_bfbs_generated.h")
add_custom_command(
  OUTPUT ${headers}
  COMMAND "${OCTAVO_FLATC}" --cpp --scoped-enums --binary --schema --bfbs-gen-embed
    -o "${folder}" "${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs"
  DEPENDS schema.fbs VERBATIM)
add_custom_target(octavo_schema_tflite DEPENDS ${headers})
add_dependencies(octavo_schemas octavo_schema_tflite)
add_dependencies(octavo_tflite octavo_schema_tflite)
target_include_directories(octavo_tflite SYSTEM PRIVATE "${generated}")
