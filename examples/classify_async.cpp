// Classifies images with a queue, which infers on every core while main() reads the next images.
// Usage: classify_async model.oct image.ppm...
#include <octavo/error.h>
#include <octavo/queue.h>

#include <algorithm>

#include "ppm.h"

namespace {

octavo::Sample read_image(const char* path) {
  int width = 0;
  int height = 0;
  const std::shared_ptr<void> pixels(read_ppm(path, &width, &height), free);
  if (!pixels) throw std::runtime_error(std::string(path) + ": cannot read it as a binary PPM");
  auto image =
      octavo::Tensor::view(octavo::DType::kUInt8, {height, width, 3}, pixels.get(), pixels);
  return {.inputs = {{std::move(image), octavo::SampleInput::Kind::kImage}}};
}

void print_class(const octavo::FinishedJob& job) {
  const auto scores = job.outputs()[0].values<float>();
  printf("%s %td\n", std::any_cast<char*>(job.user_data()),
         std::ranges::max_element(scores) - scores.begin());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: classify_async MODEL.oct IMAGE.ppm...");
  const octavo::CompiledModel model = octavo::compile(octavo::read_model(argv[1]));
  octavo::InferQueue queue(model, print_class);
  for (int i = 2; i < argc; ++i) queue.start(model.prepare(read_image(argv[i])), argv[i]);
  queue.wait_all();
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return 2;
}
