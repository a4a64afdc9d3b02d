// List files, COCO's JSON, class names, and labels as text: rows of numbers and YOLO's boxes.
// Tests: data_test test_data_files.py
// Seeds: *.txt *.csv *.json
#include "fuzz/samples.h"

using namespace octavo;
using namespace octavo::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string kNames = [] {
    for (const char* name :
         {"a.png", "b.png", "a.jpg", "b c.png", "images/a.png", "images/b.png"}) {
      scratch_file(name, "P2 2 1 255 0 1");
    }
    return scratch_file("names.txt", "cat\ndog\nn01 big fish\n");
  }();
  const std::string_view text = text_of(data, size);
  const std::string path = scratch_file("list", text);
  exercise_dataset(path, {.label_offset = 1});
  exercise_dataset(path, {.class_names = kNames, .samples = 3, .skip_bad = true, .threads = 1});
  exercise_dataset(scratch_path("images"), {.labels = path});
  scratch_file("boxes/a.txt", text);
  exercise_dataset(scratch_path("images"), {.labels = scratch_path("boxes"), .class_names = path});
  return 0;
}
