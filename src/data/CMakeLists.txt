find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(OCTAVO_WEBP_LIBRARY webp REQUIRED)
find_library(OCTAVO_ZIP_LIBRARY zip REQUIRED)
octavo_layer(data USES octavo_base
  WRAPS JPEG::JPEG PNG::PNG TIFF::TIFF ZLIB::ZLIB nlohmann_json::nlohmann_json ${YAML_CPP_LIBRARIES}
  ${OCTAVO_WEBP_LIBRARY} ${OCTAVO_ZIP_LIBRARY})
# The loops over pixels are written for the vectoriser. The rest of the layer parses and waits.
set_source_files_properties(images/resize.cpp feed/image_tensor.cpp synth/fractal.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
