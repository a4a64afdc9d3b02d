// Synthetic images, for calibration when there are no real ones.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/progress.h"

namespace OCTAVO_PUBLIC octavo {

struct SynthOptions {
  int64_t samples = 300;
  int64_t width = 256;
  int64_t height = 256;
  uint64_t seed = 1;
};

// Coloured fractal images without labels, drawn on demand. Each depends only on its size, the seed
// and its index.
std::shared_ptr<Dataset> synthetic_images(const SynthOptions& options = {});

// Writes the images as 000000.png, 000001.png... into a folder that is new or empty. A failure
// leaves nothing behind. 0 threads means every core that the process may use.
void save_synthetic_images(const std::string& folder, const SynthOptions& options = {},
                           int threads = 0, const Observer& observer = {});

}  // namespace octavo
