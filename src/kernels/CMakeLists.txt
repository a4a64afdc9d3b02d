octavo_layer(kernels HOT USES octavo_base)

# One source, simd/, is compiled once for each instruction set.
set(per_isa -O3 -Wno-psabi)
if(OCTAVO_SANITIZE)
  # Instrumented in full, these take minutes to compile. Only where they read and write is checked.
  set(per_isa -O1 -Wno-psabi -fno-sanitize=all -fsanitize=address)
endif()
set_source_files_properties(gemm/gemm_kernel.cpp gemm/int16_accumulation.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
# Few users run the portable table, so it does without the copies of loops that -O3 makes.
string(REPLACE -O3 -O2 portable "${per_isa}")
set_source_files_properties(tables/scalar.cpp PROPERTIES COMPILE_OPTIONS "${portable}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(tables/avx2.cpp tables/avx_vnni.cpp PROPERTIES
    COMPILE_OPTIONS "${per_isa};-mavx2;-mfma")
  set(avx512 ${per_isa} -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set_source_files_properties(tables/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512}")
  set_source_files_properties(tables/avx512_vnni.cpp PROPERTIES
    COMPILE_OPTIONS "${avx512};-mavx512vnni")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Scheduling before register allocation hoists loads until the accumulators spill.
    list(APPEND per_isa -fno-schedule-insns)
  endif()
  set_source_files_properties(tables/neon.cpp PROPERTIES COMPILE_OPTIONS "${per_isa}")
  set_source_files_properties(tables/neon_dot.cpp PROPERTIES
    COMPILE_OPTIONS "${per_isa};-march=armv8.2-a+dotprod")
  set_source_files_properties(tables/neon_i8mm.cpp PROPERTIES
    COMPILE_OPTIONS "${per_isa};-march=armv8.2-a+dotprod+i8mm")
endif()

if(OCTAVO_TESTS)
  set(tests "${PROJECT_SOURCE_DIR}/tests/kernels")
  set_source_files_properties("${tests}/emulated_avx_vnni.cpp" "${tests}/emulated_avx512.cpp"
    "${tests}/emulated_dedicated.cpp"
    PROPERTIES COMPILE_OPTIONS "-Wno-psabi" SKIP_PRECOMPILE_HEADERS ON)
  add_test(NAME kernel_symbols COMMAND "${CMAKE_COMMAND}"
    "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:octavo_kernels>"
    -P "${tests}/symbols.cmake")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_BUILD_TYPE STREQUAL "Release"
     AND NOT OCTAVO_SANITIZE)
    add_test(NAME kernel_spills COMMAND "${CMAKE_COMMAND}"
      "-DOBJDUMP=${CMAKE_OBJDUMP}" "-DLIBRARY=$<TARGET_FILE:octavo_kernels>"
      -P "${tests}/spills.cmake")
  endif()
endif()
