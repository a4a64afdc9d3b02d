find_package(CLI11 REQUIRED)
find_package(yaml-cpp REQUIRED)
octavo_layer(cli USES octavo_report WRAPS CLI11::CLI11 yaml-cpp)

add_executable(octavo main.cpp)
target_link_libraries(octavo PRIVATE octavo_cli)
set_target_properties(octavo PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(NOT CMAKE_CROSSCOMPILING)
  set(scripts "${PROJECT_BINARY_DIR}/completion")
  file(MAKE_DIRECTORY "${scripts}")
  foreach(shell IN ITEMS bash zsh fish)
    add_custom_command(TARGET octavo POST_BUILD
      COMMAND octavo --completion ${shell} > "${scripts}/${shell}" VERBATIM)
  endforeach()
endif()
