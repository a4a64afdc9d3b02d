// Tests: caffe_test test_caffe.py
// Seeds: *.prototxt+.caffemodel
#include "fuzz/file_mutators.h"
#include "fuzz/support.h"

using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  return mutate_part(data, size, capacity, seed, {mutate_text, mutate_protobuf});
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto files = parts(text_of(data, size), 2);
  scratch_file("net.caffemodel", files[1]);
  exercise_file(scratch_file("net.prototxt", files[0]), {.random_weights = files[1].empty()});
  return 0;
}
