# What a wheel holds. scikit-build-core installs the component "wheel" alone.

# With OCTAVO_PREBUILT, this build compiles nothing, and the files come from that finished one.
set(build "${PROJECT_BINARY_DIR}")
if(OCTAVO_PREBUILT)
  set(build "${OCTAVO_PREBUILT}")
endif()

function(octavo_wheel_takes component folder)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${CMAKE_COMMAND}]]
    --install [[${build}]] --strip --component ${component} --prefix [[${folder}]])"
    COMPONENT wheel)
endfunction()

octavo_wheel_takes(python "${SKBUILD_PLATLIB_DIR}")
octavo_wheel_takes(completion "${SKBUILD_DATA_DIR}")
install(PROGRAMS scripts/wheel_command.py RENAME octavo DESTINATION "${SKBUILD_SCRIPTS_DIR}"
  COMPONENT wheel)

set(licences "${SKBUILD_METADATA_DIR}/licenses/third_party")
octavo_install_licences("${licences}" "." COMPONENT wheel)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "import importlib.metadata as m; print(m.distribution('nanobind').read_text('licenses/LICENSE'))"
  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
# nanobind holds a copy of robin-map, whose licence is the comment at the head of its files.
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --include_dir
  OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(READ "${headers}/../ext/robin_map/include/tsl/robin_map.h" header)
string(REGEX MATCH "^/\\*\\*[^#]*\\*/" notice "${header}")
file(WRITE "${PROJECT_BINARY_DIR}/nanobind" "${text}\nrobin-map:\n${notice}\n")
install(FILES "${PROJECT_BINARY_DIR}/nanobind" DESTINATION "${licences}" COMPONENT wheel)
