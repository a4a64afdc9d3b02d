// Quantizes a model of any format with the full library, shows progress, and stops on Ctrl-C.
// Usage: quantize MODEL DATA OUT.oct [OPTION=VALUE...], with image options such as preset=imagenet.
#include <octavo/octavo.h>

#include <csignal>
#include <cstdio>

namespace {

volatile std::sig_atomic_t interrupted = 0;

bool show_progress(std::string_view stage, int64_t done, int64_t total) {
  if (done == total) std::fprintf(stderr, "%s: done\n", std::string(stage).c_str());
  return interrupted == 0;  // False cancels the work.
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: quantize MODEL DATA OUT.oct [OPTION=VALUE...]");
  std::signal(SIGINT, [](int) { interrupted = 1; });

  octavo::Model model = octavo::read_model(argv[1]);
  octavo::ImageOptions preprocessing;
  for (const std::string option : std::span(argv + 4, argv + argc)) {
    preprocessing[option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  }
  if (!preprocessing.empty()) model.set_image_options("", preprocessing);

  const octavo::QuantizeResult result = octavo::quantize(model, *octavo::open_dataset(argv[2]),
                                                         {.observer = {.progress = show_progress}});
  if (result.collapsed) throw std::runtime_error("the INT8 model is too far from the float one");
  result.model.save(argv[3]);
  std::printf("%.0f%% of the arithmetic is in INT8\n", result.int8_share);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
