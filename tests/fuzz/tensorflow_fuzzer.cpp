// Tests: tensorflow_test test_tensorflow_operators.py test_tensorflow_files.py
// Seeds: *.pb *.pbtxt *.meta+.index+.data-00000-of-00001
//
// The first part is a graph, a meta graph or a SavedModel, binary or text. The others are a
// checkpoint.
#include "fuzz/file_mutators.h"
#include "fuzz/support.h"

using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  const bool is_text = text_of(data, size).substr(0, 64).find('\x12') == std::string_view::npos;
  return mutate_part(data, size, capacity, seed,
                     {is_text ? mutate_text : mutate_protobuf, mutate_words, mutate_words});
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto files = parts(text_of(data, size), 3);
  octavo::ReadOptions options;
  if (!files[1].empty()) {
    options.weights = scratch_file("saved.index", files[1]);
    scratch_file("saved.data-00000-of-00001", files[2]);
  }
  exercise_file(scratch_file("graph.pb", files[0]), options);
  return 0;
}
