// .npy, .npz and IDX, gzipped or not: as one sample, as a dataset and as labels.
// Tests: data_test test_data_files.py
// Seeds: *.npy *.npz *idx* *.gz
#include "data/arrays/array.h"
#include "fuzz/samples.h"

using namespace octavo;
using namespace octavo::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string path = scratch_file("arrays", text_of(data, size));
  static const std::string kPair = [] {
    write_npy(scratch_path("pair.npy"), Tensor(DType::kFloat32, {2, 3}));
    return scratch_path("pair.npy");
  }();
  accepts([&] { read_sample(path); });
  exercise_dataset(path, {.label_offset = -1, .samples = 3});
  exercise_dataset(kPair, {.labels = path, .label_offset = 1});
  return 0;
}
