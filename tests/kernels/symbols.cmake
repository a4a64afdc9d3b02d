# Fails if an object that is compiled for AVX exports any code: the linker could pick such a copy of
# an inline function for callers that run on every CPU.
execute_process(COMMAND "${NM}" -A -C --defined-only --extern-only "${LIBRARY}"
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "kScalarKernels")
  message(FATAL_ERROR "the kernel tables are not in ${LIBRARY}")
endif()
string(REGEX MATCHALL ":(avx[0-9a-z_]+|neon_[0-9a-z]+)\\.cpp\\.o:[0-9a-f]+ [TW] [^\n]*" leaked "${symbols}")
if(leaked)
  message(FATAL_ERROR "AVX code is visible to other objects: ${leaked}")
endif()
