// The most that a file may ask of us. Each limit lies well above what real models and data need,
// and is checked before the memory or the time is spent. docs/reference/limits.md states them for
// users.
#pragma once

#include <cstdint>
#include <string_view>

namespace octavo {

struct Limit {
  int64_t most;
  std::string_view unit;  // Follows the number in a message.

  // Throws "WHAT: 70 axes, past the limit of 64; REMEDY" if `amount` is above the limit.
  void check(uint64_t amount, std::string_view what, std::string_view remedy = {}) const {
    if (amount > static_cast<uint64_t>(most)) refuse(amount, what, remedy);
  }

  [[noreturn]] void refuse(uint64_t amount, std::string_view what,
                           std::string_view remedy = {}) const;
};

namespace limits {

// A file that is parsed whole: a protobuf message, whose format ends here, and any text.
inline constexpr Limit kMessageBytes{(int64_t{1} << 31) - 1, "bytes"};
inline constexpr Limit kTextBytes{int64_t{1} << 30, "bytes"};

// A tensor that is held in memory. One that is mapped from a file may be as large as the file.
inline constexpr Limit kTensorBytes{int64_t{1} << 36, "bytes"};
inline constexpr Limit kAxes{64, "axes"};

// Far beyond any memory, and leaves room to multiply by an element size or to add offsets.
inline constexpr Limit kShapeElements{int64_t{1} << 48, "elements"};

// What constant folding may make, beyond a multiple of the weights. See ir/fold_budget.h.
inline constexpr Limit kFoldedBytes{int64_t{1} << 27, "bytes"};

// A tensor that a file describes without storing it: sparse, or filled with one value.
inline constexpr Limit kFilledBytes{int64_t{1} << 31, "bytes"};

// Of a whole model, once its functions are inlined and its bodies copied.
inline constexpr Limit kNodes{1'000'000, "nodes"};
inline constexpr Limit kNodeOutputs{1 << 16, "outputs"};

// Bodies within bodies, and the blocks of a text format.
inline constexpr Limit kNesting{32, "levels"};
inline constexpr Limit kCallDepth{100, "levels"};

// How often an importer may repeat a body or a step that it spells out.
inline constexpr Limit kUnrolledTrips{1 << 16, "trips"};

// How often one run of a Loop or Scan node may repeat its body.
inline constexpr Limit kLoopTrips{1 << 24, "trips"};

// A Fourier transform becomes a product with a square matrix of this side.
inline constexpr Limit kTransformLength{8192, "points"};

// What a file spells once and an importer may copy for each use: the name of a node or a tensor,
// and the name of a setting.
inline constexpr Limit kNameBytes{1 << 14, "bytes"};
inline constexpr Limit kKeyBytes{256, "bytes"};

// The class names of a model, together.
inline constexpr Limit kLabelBytes{1 << 26, "bytes"};

// Of one layer of a detector, and of one cell of its priors.
inline constexpr Limit kBoxes{1 << 24, "boxes"};
inline constexpr Limit kPriorShapes{4096, "shapes"};

// Nodes visited in telling a TensorFlow network from its control flow and its training.
inline constexpr Limit kSearchSteps{200'000'000, "steps"};

inline constexpr Limit kImagePixels{int64_t{1} << 28, "pixels"};
inline constexpr Limit kImageSide{1'000'000, "pixels on a side"};

// Each scan of a progressive JPEG is a pass over the image, however few bytes it has.
inline constexpr Limit kJpegScans{100, "scans"};

// A recipe, and what spelling out its YAML aliases may add to it.
inline constexpr Limit kRecipeBytes{int64_t{1} << 29, "bytes"};
inline constexpr Limit kAliasedBytes{int64_t{1} << 20, "bytes"};

// What the compressed parts of one file may unpack to, together.
inline constexpr Limit kUnpackedBytes{int64_t{1} << 36, "bytes"};

}  // namespace limits
}  // namespace octavo
