// Every image format, as a mask and as a picture, which is then resized for a model.
// Tests: data_test test_data_files.py
// Seeds: *.png *.jpg *.bmp *.ppm *.pgm *.webp *.tif
#include "data/images/image.h"
#include "fuzz/support.h"
#include "support/models.h"

using namespace octavo;
using namespace octavo::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const CompiledModel kModel = [] {
    Model model = testing::relu_model({{1, 3, 8, 8}});
    model.set_image_options("a", {{"preset", "imagenet"}});
    return compile(model, {.threads = 1});
  }();
  const auto bytes = std::as_bytes(std::span(data, size));
  accepts([&] {
    const Tensor image = decode_image(bytes);
    if (image.size() > 1 << 20) return;
    InferRequest(kModel).run_sample({{{image, SampleInput::Kind::kImage}}});
    decode_image(bytes, ImageUse::kMask);
  });
  return 0;
}
