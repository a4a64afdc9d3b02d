// Tests: write_models.py test_onnx_files.py test_onnx_cases.py test_limits.py
// Seeds: *.onnx
#include "fuzz/support.h"

using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  return mutate_protobuf(data, size, capacity, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  exercise_file(scratch_file("model.onnx", text_of(data, size)));
  return 0;
}
