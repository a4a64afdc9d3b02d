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
endif()
