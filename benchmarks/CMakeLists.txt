add_executable(new_lengths programs/new_lengths.cpp)
target_link_libraries(new_lengths PRIVATE octavo_bench)

# What speed.py starts. Building the program builds these too, so that they are never out of date.
add_executable(speed_worker programs/speed_worker.cpp)
target_link_libraries(speed_worker PRIVATE octavo_bench)
add_dependencies(octavo speed_worker)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(avx2_only MODULE programs/avx2_only.cpp)
  # It must run before any other library looks at the CPU.
  target_link_options(avx2_only PRIVATE "LINKER:-z,initfirst")
  add_dependencies(octavo avx2_only)
endif()

add_executable(queue_memory programs/queue_memory.cpp)
target_link_libraries(queue_memory PRIVATE octavo_bench)
add_executable(pool_costs programs/pool_costs.cpp)
target_link_libraries(pool_costs PRIVATE octavo_base)

# The queue's tests under ThreadSanitizer. Only the code that threads share is compiled anew.
set(shared_by_threads
  tests/session/queue_test.cpp src/session/infer_request.cpp src/session/queue.cpp src/base/threads/thread_pool.cpp
  src/runtime/executor.cpp src/runtime/node_runner.cpp src/runtime/output_store.cpp
  src/runtime/plan.cpp src/runtime/program.cpp src/runtime/request.cpp src/runtime/op_kernel.cpp)
list(TRANSFORM shared_by_threads PREPEND "${PROJECT_SOURCE_DIR}/")
add_executable(queue_races EXCLUDE_FROM_ALL ${shared_by_threads})
target_compile_options(queue_races PRIVATE -fsanitize=thread -g1)
target_link_options(queue_races PRIVATE -fsanitize=thread)
target_link_libraries(queue_races PRIVATE octavo_bench octavo_test_support)
set_target_properties(queue_races PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
