# Names all the missing Debian packages at once, where find_package() would stop at the first and
# call it by another name. scripts/packages.txt gives the header or program that shows each.

# octavo_packages(RESULT SECTION) gives the lines of a section of that list.
function(octavo_packages result section)
  file(READ "${PROJECT_SOURCE_DIR}/scripts/packages.txt" text)
  string(REGEX MATCH "\n\\[${section}\\]\n([^[]*)" found "${text}")
  string(REGEX MATCHALL "[^\n]+" lines "${CMAKE_MATCH_1}")
  set(${result} ${lines} PARENT_SCOPE)
endfunction()

function(octavo_check_prerequisites)
  set(missing)
  if(NOT CMAKE_CXX_COMPILER)
    include(CheckLanguage)
    check_language(CXX)
    if(NOT CMAKE_CXX_COMPILER)
      unset(CMAKE_CXX_COMPILER CACHE)
      list(APPEND missing g++)
    endif()
  endif()
  octavo_packages(lines build)
  foreach(line IN LISTS lines)
    unset(found)
    if(line MATCHES "^([^ ]+-dev) +([^ ]+)$")
      # No compiler has been asked yet where the headers of this architecture are.
      find_path(found "${CMAKE_MATCH_2}" NO_CACHE
        PATH_SUFFIXES "${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu")
    elseif(line MATCHES "^([^ ]+) +([^ ]+)$")
      find_program(found "${CMAKE_MATCH_2}" NO_CACHE)
    else()
      continue()
    endif()
    if(NOT found)
      list(APPEND missing "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  if(SKBUILD AND NOT EXISTS "${Python_INCLUDE_DIR}/Python.h")
    list(APPEND missing python3-dev)
  endif()
  if(missing)
    list(JOIN missing " " missing)
    # Whoever runs CMake by hand may have pointed it at libraries in other ways.
    set(level WARNING)
    if(SKBUILD)
      set(level FATAL_ERROR)
    endif()
    message(${level} "Building Octavo needs packages that are missing. On Debian or Ubuntu, run:\n"
      "  sudo apt-get install ${missing}\n"
      "Elsewhere, install their equivalents, and name any unusual place in CMAKE_PREFIX_PATH.")
  endif()
endfunction()
