// Limits on the resources that an input file may demand. Each lies well above what real models and
// data need, and is checked before the memory or time is spent. See docs/reference/limits.md.
#pragma once

#include <cstdint>
#include <string_view>

namespace octavo {

struct Limit {
  int64_t max;
  std::string_view unit;  // Follows the number in a message.

  // Throws "WHAT: 70 axes, past the limit of 64; REMEDY" if `amount` is above the limit.
  void check(uint64_t amount, std::string_view what, std::string_view remedy = {}) const {
    if (amount > static_cast<uint64_t>(max)) refuse(amount, what, remedy);
  }

  [[noreturn]] void refuse(uint64_t amount, std::string_view what,
                           std::string_view remedy = {}) const;
};

namespace limits {

// Files that are parsed whole: a protobuf message, whose format allows no more, and any text.
inline constexpr Limit kMessageBytes{(int64_t{1} << 31) - 1, "bytes"};
inline constexpr Limit kTextBytes{int64_t{1} << 30, "bytes"};

// A tensor that is held in memory. One that is mapped from a file may be as large as the file.
inline constexpr Limit kTensorBytes{int64_t{1} << 36, "bytes"};
inline constexpr Limit kAxes{64, "axes"};

// The elements of any shape. It is far beyond any memory, yet sizes in bytes and offsets fit int64.
inline constexpr Limit kShapeElements{int64_t{1} << 48, "elements"};

// The constants that constant folding may create, beyond a multiple of the weights. See
// ir/fold_budget.h.
inline constexpr Limit kFoldedBytes{int64_t{1} << 27, "bytes"};

// The total of the tensors that a file describes but does not store: sparse, or all of one value.
inline constexpr Limit kFilledBytes{int64_t{1} << 31, "bytes"};

// The nodes of a whole model, once its functions are inlined and its subgraphs copied.
inline constexpr Limit kNodes{1'000'000, "nodes"};
inline constexpr Limit kNodeOutputs{1 << 16, "outputs"};

// The nesting of subgraphs or of the blocks of a text format, and of function calls.
inline constexpr Limit kNesting{32, "levels"};
inline constexpr Limit kCallDepth{100, "levels"};

// The iterations of one run of a Loop or Scan node.
inline constexpr Limit kLoopTrips{1 << 24, "trips"};

// A Fourier transform becomes a product with a square matrix of this side.
inline constexpr Limit kTransformLength{8192, "points"};

// Strings that an importer may copy for each use: a node's or tensor's name, and a setting's key.
inline constexpr Limit kNameBytes{1 << 14, "bytes"};
inline constexpr Limit kKeyBytes{256, "bytes"};

// The total size of a model's class names.
inline constexpr Limit kLabelBytes{1 << 26, "bytes"};

// The boxes of one layer of a detector, and the prior (anchor) shapes in one cell of its grid.
inline constexpr Limit kBoxes{1 << 24, "boxes"};
inline constexpr Limit kPriorShapes{4096, "shapes"};

// The nodes visited while separating a TensorFlow network from its control flow and training nodes.
inline constexpr Limit kSearchSteps{200'000'000, "steps"};

inline constexpr Limit kImagePixels{int64_t{1} << 28, "pixels"};
inline constexpr Limit kImageSide{1'000'000, "pixels on a side"};

// Each scan of a progressive JPEG is a pass over the image, however few bytes it has.
inline constexpr Limit kJpegScans{100, "scans"};

// The size of a recipe, and the bytes that expanding its YAML aliases may add.
inline constexpr Limit kRecipeBytes{int64_t{1} << 29, "bytes"};
inline constexpr Limit kAliasedBytes{int64_t{1} << 20, "bytes"};

// The total decompressed size of one file.
inline constexpr Limit kUnpackedBytes{int64_t{1} << 36, "bytes"};

}  // namespace limits
}  // namespace octavo
