// Tests: openvino_test test_openvino.py
// Seeds: *.xml+.bin
#include "fuzz/file_mutators.h"
#include "fuzz/support.h"

using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  return mutate_part(data, size, capacity, seed, {mutate_text, mutate_words});
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto files = parts(text_of(data, size), 2);
  scratch_file("net.bin", files[1]);
  exercise_file(scratch_file("net.xml", files[0]));
  return 0;
}
