# The address and undefined-behaviour sanitizers, and libFuzzer's coverage.

if(OCTAVO_FUZZ)
  set(OCTAVO_SANITIZE ON)
endif()
if(OCTAVO_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize=vptr
    -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(OCTAVO_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -gline-tables-only)
  add_link_options(-fsanitize=fuzzer-no-link)
elseif(OCTAVO_SANITIZE)
  # These are slow to compile, and the address sanitizer catches the accesses that they would.
  add_compile_options(-fno-sanitize=null,object-size)
endif()

# For the unit tests, whose cost is mostly that of compiling them: -O1 in the HOT layers and -O0,
# which takes half as long, in the others, whatever single files ask for.
function(octavo_optimize_little target level)
  target_compile_options(${target} PRIVATE ${level})
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_property(options SOURCE "${source}" PROPERTY COMPILE_OPTIONS)
    list(FILTER options EXCLUDE REGEX "-O[0-3]")
    set_property(SOURCE "${source}" PROPERTY COMPILE_OPTIONS ${options})
  endforeach()
endfunction()

# Under the sanitizers a target's files are compiled as one, which halves the time: most of it goes
# to the templates that they share. No two files of a layer may therefore have the same private name.
function(octavo_unite target)
  if(OCTAVO_SANITIZE)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()
