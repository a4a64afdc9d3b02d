# Precompiled headers, which save a clean build from parsing the standard library for every file.
# They are off under a compiler launcher, because ccache and its like could then cache nothing, and
# with -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON.

if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
# Clang refuses a header made at another level of optimization. Only the sanitizers' build of the
# unit tests keeps one for each level.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND (OCTAVO_FUZZ OR NOT OCTAVO_SANITIZE))
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# A file with flags of its own falls back to the plain headers.
set(CMAKE_PCH_WARN_INVALID OFF)

# octavo_precompile(TARGET OWNER [header...])
#
# Compiles TARGET with the precompiled header of OWNER, which must have the same flags. When TARGET
# is OWNER, makes that header of the common headers and the given ones.
function(octavo_precompile target owner)
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  if(target STREQUAL owner)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <cmath> <cstdint> <functional> <map> <memory> <numeric> <optional> <set>
      <span> <string> <unordered_map> <variant> <vector> <fmt/core.h> ${ARGN})
  else()
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endif()
endfunction()
