#include "octavo/synth.h"

#include <filesystem>

#include "base/error.h"
#include "base/files/file.h"
#include "base/progress.h"
#include "base/threads/thread_pool.h"
#include "data/files/paths.h"
#include "data/images/image.h"
#include "data/synth/fractal.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

class SyntheticImages final : public Dataset {
 public:
  explicit SyntheticImages(const SynthOptions& options) : options_(options) {
    constexpr int64_t kMaxSamples = 1'000'000;  // Names have six digits.
    constexpr int64_t kMaxImageSide = 4096;
    if (options.samples < 1 || options.samples > kMaxSamples) {
      fail("cannot draw {} images; ask for 1 to {}", options.samples, kMaxSamples);
    }
    for (const int64_t side : {options.width, options.height}) {
      if (side >= 1 && side <= kMaxImageSide) continue;
      fail("cannot draw images of {}x{}; a side may have 1 to {} pixels", options.width,
           options.height, kMaxImageSide);
    }
  }

  int64_t size() const override { return options_.samples; }

  Sample read(int64_t index) const override {
    if (index < 0 || index >= size()) fail("there is no {}", name(index));
    const Tensor image = fractal_image(options_.height, options_.width, options_.seed, index);
    return {{{image, SampleInput::Kind::kImage}}};
  }

  std::string name(int64_t index) const override {
    return fmt::format("synthetic image {}", index);
  }

 private:
  SynthOptions options_;
};

// Returns whether the folder had to be made.
bool make_empty_folder(const std::string& folder) {
  if (is_file(folder)) fail("{}: this is a file; name a new or empty folder", folder);
  std::error_code error;
  const bool made = fs::create_directory(folder, error);
  const bool empty = !error && fs::is_empty(folder, error);
  if (error) fail("{}: cannot make or read the folder: {}", folder, error.message());
  if (!empty) fail("{}: the folder holds files already; name a new or empty one", folder);
  return made;
}

}  // namespace

std::shared_ptr<Dataset> synthetic_images(const SynthOptions& options) {
  return std::make_shared<SyntheticImages>(options);
}

void save_synthetic_images(const std::string& folder, const SynthOptions& options, int threads,
                           const Observer& observer) {
  const SyntheticImages images(options);
  const auto path = [&](int64_t index) { return path_in(folder, fmt::format("{:06}.png", index)); };
  ThreadPool pool(threads);
  const bool made = make_empty_folder(folder);
  try {
    Progress progress(observer, "drawing", images.size());
    pool.parallel_for(images.size(), [&](int64_t index, int /*worker*/) {
      write_file(path(index), encode_png(images.read(index).inputs[0].tensor));
      progress.advance();
    });
  } catch (...) {
    std::error_code ignored;
    for (int64_t index = 0; index < images.size(); ++index) fs::remove(path(index), ignored);
    if (made) fs::remove(folder, ignored);
    throw;
  }
}

}  // namespace octavo
