#include "kernels/gemm/amx.h"

#include <cstring>
#include <vector>

#include "kernels/args/dedicated_gemm.h"

namespace octavo::kernels {
namespace {

class AmxGemm : public GemmKernel {
 public:
  AmxGemm(const CpuInfo& cpu, const GemmProblem& problem)
      : GemmKernel(cpu, problem,
                   {.name = "gemm-amx",
                    .input_type = Element::kUInt8,
                    .weight_type = Element::kInt8,
                    .mr = 2 * kAmxTileSide,
                    .nr = 4 * kAmxTileSide,
                    .kr = kAmxKr,
                    .column_multiple = kAmxTileSide,
                    .segment_taps = problem.adjacent_taps,
                    .packed_row_count = 4 * kAmxTileSide}) {
    packed_rows_bytes = int64_t{sizeof(AmxRowsHeader)} + packed_row_count * row_stride();
  }

  int64_t depth() const { return segments() * segment_input_bytes(); }

  // These cycles are estimates, for 16 rows. VNNI does 128 multiply-adds a cycle, at a cost of 0.5.
  double cost() const override {
    constexpr double kPerProduct = 24;  // A tdpbusd takes 16, if it does not wait for its loads.
    constexpr double kPerTile = 48;     // Loading and storing 16 x 16 accumulators.
    constexpr double kPerCopy = 8;      // Gathering a segment, and 1 for each 32 of its bytes.
    const auto real = [](int64_t count) { return static_cast<double>(count); };
    const int64_t rows = problem_.rows > 0 ? problem_.rows : packed_row_count;
    const int64_t tiles = ceil_div(rows, kAmxTileSide) * (padded_columns() / kAmxTileSide);
    const double cycles =
        real(tiles) * (kPerTile + kPerProduct * real(ceil_div(depth(), kAmxTileDepth))) +
        real(rows) * (kPerCopy * real(segments()) + real(depth()) / 32);
    return 0.5 * 128 * cycles / real(rows * padded_columns() * depth());
  }

  void pack_rows(const GemmBlock& block, std::byte* to) const override {
    const AmxRowsHeader header{depth(), row_stride()};
    std::memcpy(to, &header, sizeof(header));
    to += sizeof(header);
    const int64_t tail = header.depth % kAmxTileDepth;
    for (int64_t r = 0; r < block.row_count; ++r, to += header.stride) {
      std::byte* end = to;
      for (const KSegment& segment : std::span(block.segments, block.segment_count))
        end = std::copy_n(block.rows[r] + segment.offset, segment.k_groups * kr, end);
      if (tail == 0) continue;
      std::byte* last_tile = end - tail;
      std::memmove(last_tile + kAmxTileDepth - tail, last_tile, tail);
      std::memset(last_tile, 0, kAmxTileDepth - tail);
    }
    std::memset(to, 0, (round_up(block.row_count, kAmxTileSide) - block.row_count) * header.stride);
  }

  void run(const GemmBlock& block) const override { kernels_.dedicated_gemm(block); }

 private:
  // With an odd number of cache lines between them, a tile's rows fall into different cache sets.
  int64_t row_stride() const { return (ceil_div(depth(), kAmxTileDepth) | 1) * kAmxTileDepth; }
};

// Returns the accumulators of amx_gemm_agrees()'s product, from the kernel that `make` gives.
std::vector<uint32_t> trial_product(GemmFactory* make, const Kernels& kernels) {
  constexpr int64_t kSide = 3 * kAmxTileSide;
  constexpr int64_t kDepth = kAmxTileDepth + 3 * kAmxKr;
  constexpr int64_t kStride = kSide * kAccumulatorBytes;
  std::vector<uint32_t> random(2 * kSide * kDepth / sizeof(uint32_t) + kSide);
  uint32_t state = 1;
  for (uint32_t& value : random) value = state = state * 1664525 + 1013904223;
  uint32_t* bias = &random[random.size() - kSide];
  const auto* inputs = reinterpret_cast<const std::byte*>(random.data());

  GemmProblem problem{Element::kUInt8, Element::kInt8, kSide, kDepth};
  problem.constant_weights = {inputs + kSide * kDepth, 1, kDepth};
  const std::unique_ptr<GemmKernel> gemm = make({kernels}, problem);
  std::vector<std::byte> packed(gemm->packed_bytes() + gemm->packed_rows_bytes);
  gemm->pack_constants(packed.data(), bias);

  std::array<const std::byte*, kSide> rows;
  for (int64_t r = 0; r < kSide; ++r) rows[r] = inputs + r * kDepth;
  const KSegment segment{0, gemm->segment_groups()};
  GemmBlock block{rows.data(), kSide, &segment, 1};
  std::byte* packed_rows = packed.data() + gemm->packed_bytes();
  gemm->pack_rows(block, packed_rows);
  block.packed_rows = packed_rows;
  block.accumulator_stride = kStride;
  std::vector<uint32_t> accumulators(kSide * kSide);
  for (int64_t panel = 0; panel < gemm->panels(); ++panel) {
    block.panel = packed.data() + gemm->panel_offset(panel);
    block.columns = gemm->padded_columns(panel);
    block.bias = reinterpret_cast<const std::byte*>(bias + panel * gemm->nr);
    block.accumulators = reinterpret_cast<std::byte*>(&accumulators[panel * gemm->nr]);
    gemm->run(block);
  }
  return accumulators;
}

}  // namespace

GemmFactory make_broadcast_gemm;  // broadcast.cpp

std::unique_ptr<GemmKernel> make_amx_gemm(const CpuInfo& cpu, const GemmProblem& problem) {
  if (!problem.is_constant_int8()) return nullptr;
  auto gemm = std::make_unique<AmxGemm>(cpu, problem);
  return gemm->depth() >= kAmxTileDepth ? std::move(gemm) : nullptr;
}

bool amx_gemm_agrees(const Kernels& amx, const Kernels& portable) {
  return trial_product(make_amx_gemm, amx) == trial_product(make_broadcast_gemm, portable);
}

}  // namespace octavo::kernels
