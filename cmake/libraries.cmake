# The two shared libraries, with their headers and package files. Both are linked from the layers'
# own object files, so nothing is compiled twice.

include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DOCDIR share/doc/octavo CACHE STRING "Where the licences are installed")
include(GNUInstallDirs)

# Until 1.0 a minor release may change the binary interface.
set(abi_version "${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")

# octavo_library(TARGET FILE EXPORTED) makes libFILE.so, which packages know as Octavo::EXPORTED.
function(octavo_library target file exported)
  add_library(${target} SHARED)
  add_library(Octavo::${exported} ALIAS ${target})
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_compile_features(${target} INTERFACE cxx_std_20)

  # The libraries have names in common. With a symbol version of its own, each serves just the code
  # that was linked against it, even where a process has loaded both.
  string(TOUPPER "${file}_${abi_version}" symbol_version)
  set(exports "${PROJECT_BINARY_DIR}/${file}.map")
  configure_file(cmake/exports.map.in "${exports}" @ONLY)
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${exports}" LINKER:--gc-sections LINKER:--as-needed)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()

  # CMake refuses to link a program against both.
  set_target_properties(${target} PROPERTIES
    COMPATIBLE_INTERFACE_STRING OCTAVO_LIBRARY INTERFACE_OCTAVO_LIBRARY ${exported}
    OUTPUT_NAME ${file} EXPORT_NAME ${exported} LINKER_LANGUAGE CXX LINK_DEPENDS "${exports}"
    VERSION ${PROJECT_VERSION} SOVERSION ${abi_version}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  install(TARGETS ${target} EXPORT OctavoTargets)

  # Its paths are relative to itself, so that --prefix works and the installation can be moved.
  file(RELATIVE_PATH libdir_to_includedir
    "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  string(REPLACE "_" "-" package "${file}")
  configure_file(cmake/octavo.pc.in ${package}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${package}.pc"
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# The runtime library is the layer `session`, and whatever that needs of the layers below. Those are
# given as bare archives, so the link fails if it comes to need any third-party library but fmt.
set(description "Runs .oct models on the CPU")
octavo_library(octavo_runtime_library octavo_runtime runtime)
target_sources(octavo_runtime_library PRIVATE
  "$<TARGET_OBJECTS:octavo_session>" src/formats/registry/oct_only.cpp)
target_include_directories(octavo_runtime_library PRIVATE include src)
foreach(layer IN ITEMS compile oct formats passes runtime interp ops data kernels ir base)
  add_dependencies(octavo_runtime_library octavo_${layer})
  target_link_libraries(octavo_runtime_library PRIVATE "$<TARGET_FILE:octavo_${layer}>")
endforeach()
# To keep the library small, the code that only loads, checks and rewrites graphs is optimized for
# size. Each entry is a layer's folder, and a pattern for its files.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT OCTAVO_SANITIZE)
  foreach(entry IN ITEMS
      "passes:." "compile:." "formats/common:." "formats/oct:write" "data:image_settings"
      "ir:builder|extract|graph|print|rewriter|verify" "ops:control_flow|custom|registry|shape"
      "session:c_api|extension|layout|model|model_files|ports|stored_settings")
    string(REGEX MATCH "(.*):(.*)" entry "${entry}")
    set(folder "${PROJECT_SOURCE_DIR}/src/${CMAKE_MATCH_1}")
    octavo_glob(sources "${folder}")
    list(FILTER sources INCLUDE REGEX "(${CMAKE_MATCH_2})\\.cpp$")
    set_property(SOURCE ${sources} DIRECTORY "${folder}" APPEND PROPERTY COMPILE_OPTIONS -Os)
  endforeach()
endif()
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
target_link_libraries(octavo_runtime_library PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# The full library has every layer that implements a public header, whole.
set(description "Reads, quantizes, tunes and runs neural networks")
octavo_library(octavo_full_library octavo octavo)
foreach(layer IN ITEMS report tune quant eval bench preprocess session data base)
  target_sources(octavo_full_library PRIVATE "$<TARGET_OBJECTS:octavo_${layer}>")
endforeach()
target_link_libraries(octavo_full_library PRIVATE octavo_report)

add_custom_target(octavo_libraries DEPENDS octavo_runtime_library octavo_full_library)

# The tests build the examples against the installed package. This tells the linter their flags.
if(OCTAVO_TESTS)
  octavo_glob(examples "${PROJECT_SOURCE_DIR}/examples")
  add_library(octavo_examples OBJECT EXCLUDE_FROM_ALL ${examples})
  target_include_directories(octavo_examples PRIVATE include)
endif()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Octavo")
write_basic_package_version_file(OctavoConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT OctavoTargets FILE OctavoConfig.cmake NAMESPACE Octavo::
  DESTINATION "${package_folder}")
install(FILES "${PROJECT_BINARY_DIR}/OctavoConfigVersion.cmake" DESTINATION "${package_folder}")
install(DIRECTORY include/octavo TYPE INCLUDE)
