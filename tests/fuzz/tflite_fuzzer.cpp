// Tests: test_tflite_operators.py test_tflite.py
// Seeds: *.tflite
#include "fuzz/file_mutators.h"
#include "fuzz/support.h"

using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  return mutate_words(data, size, capacity, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  exercise_file(scratch_file("model.tflite", text_of(data, size)));
  return 0;
}
