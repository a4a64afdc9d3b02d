# The extension module, and beside it links to the package's sources: with PYTHONPATH set to this
# folder of the build, `import octavo` works.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package "${CMAKE_CURRENT_BINARY_DIR}/octavo")
octavo_glob(sources "${CMAKE_CURRENT_SOURCE_DIR}/binding")
nanobind_add_module(octavo_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN octavo ${sources})
target_link_libraries(octavo_python PRIVATE octavo_full_library)
target_compile_options(nanobind-static PRIVATE -w)
# With a RUNPATH, the loader would pass over the C++ library of a conda environment for the system's
# older one, and PyTorch could not be imported afterwards.
target_link_options(octavo_python PRIVATE LINKER:--disable-new-dtags)
set_target_properties(octavo_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")

file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/octavo"
  octavo/*.py octavo/*.pyi octavo/py.typed)
file(MAKE_DIRECTORY "${package}")
foreach(name IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/octavo/${name}" "${package}/${name}" SYMBOLIC)
endforeach()
