octavo_layer(report USES octavo_tune)

# The page's sources become one string. The scripts share a scope, and run in this order.
set(scripts elements.js summary.js detections.js layers.js network.js search.js main.js)
list(TRANSFORM scripts PREPEND page/)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DSCRIPTS=${scripts}" "-DOUTPUT=${embedded}" -P page/embed.cmake
  DEPENDS page/embed.cmake page/page.html page/page.css ${scripts}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
target_sources(octavo_report PRIVATE "${embedded}")
