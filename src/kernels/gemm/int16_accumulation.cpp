#include "kernels/gemm/int16_accumulation.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "kernels/gemm/headroom.h"

namespace octavo::kernels {
namespace {

constexpr int64_t kMaxAccumulators = 2 * 4 * kMaxLanes;
constexpr int kMaxDepth = kAccumulationDepths.back();

// A panel in the default layout, [K group][column][4].
struct Int8Panel {
  int8_t* weights;
  int64_t k_groups;
  int64_t columns;
  int64_t segment_groups;
};

// A panel's outliers, as Kernels::sparse_gemm takes them.
struct SparseOutliers {
  std::vector<SparseTerm> terms;
  std::vector<int32_t> starts;
};

// The L1 norms of one block's weights, for each of the two int16 accumulators of each column.
struct Norms {
  std::array<int16_t, kMaxAccumulators> total{};
  std::array<int16_t, kMaxAccumulators> negative{};
  std::array<int16_t, kMaxAccumulators> heavy_pairs{};  // The number of pairs without headroom.
};

Norms norms_of(const int8_t* block, int64_t k_groups, int64_t accumulators) {
  Norms norms;
  for (int64_t k = 0; k < k_groups; ++k, block += 2 * accumulators) {
    for (int64_t g = 0; g < accumulators; ++g) {
      const int16_t a = block[2 * g];
      const int16_t b = block[2 * g + 1];
      const auto up = static_cast<int16_t>(std::max<int16_t>(a, 0) + std::max<int16_t>(b, 0));
      const auto down = static_cast<int16_t>(up - a - b);
      norms.total[g] = static_cast<int16_t>(norms.total[g] + up + down);
      norms.negative[g] = static_cast<int16_t>(norms.negative[g] + down);
      norms.heavy_pairs[g] =
          static_cast<int16_t>(norms.heavy_pairs[g] + (std::max(up, down) > kHeadroom ? 1 : 0));
    }
  }
  return norms;
}

int16_t max_norm(int64_t depth) { return depth > 1 ? kMaxAccumulatorNorm : INT16_MAX; }

// Estimates the number of outliers in a block. The result is 0 only if there is none.
int estimate_outliers(const Norms& norms, int64_t accumulators, int64_t depth) {
  constexpr int kTypicalLargest = 64;
  const int16_t limit = max_norm(depth);
  int16_t count = 0;
  for (int64_t g = 0; g < accumulators; ++g) {
    const auto over = static_cast<uint16_t>(std::max(norms.total[g], limit) - limit);
    const auto weights = static_cast<int16_t>((over + kTypicalLargest - 1) / kTypicalLargest);
    count = static_cast<int16_t>(count + std::max(weights, norms.heavy_pairs[g]));
  }
  return count;
}

// Calls body(first K group, count) for each block. At a depth of 1, blocks can have any length.
template <class Body>
void for_each_block(const Int8Panel& panel, int64_t depth, const Body& body) {
  const int64_t length = depth > 1 ? depth : kMaxDepth;
  for (int64_t start = 0; start < panel.k_groups; start += panel.segment_groups) {
    for (int64_t k = 0; k < panel.segment_groups; k += length)
      body(start + k, std::min(length, panel.segment_groups - k));
  }
}

struct Outlier {
  int32_t offset = 0;
  int8_t weight = 0;
};

// Weights of opposite signs always have headroom. One that finds no partner is paired with zero.
void add_terms(std::vector<Outlier>& taken, std::vector<SparseTerm>& terms) {
  std::ranges::partition(taken, [](const Outlier& each) { return each.weight < 0; });
  size_t slot = 0;
  const auto put = [&](const Outlier& each) {
    SparseTerm& term = slot == 0 ? terms.emplace_back() : terms.back();
    term.offsets[slot] = each.offset;
    term.weights[slot] = each.weight;
    slot = (slot + 1) % 4;
  };
  for (auto first = taken.begin(), end = taken.end(); first != end;) {
    const bool paired = end - first > 1 && has_headroom(first->weight, end[-1].weight);
    const Outlier one = *first++;
    put(one);
    put(paired ? *--end : Outlier{one.offset, 0});
  }
}

// Zeroes the largest weights of each accumulator that breaks a bound, and keeps them by column.
class OutlierExtractor {
 public:
  OutlierExtractor(const Int8Panel& panel, int64_t depth)
      : panel_(panel), max_norm_(max_norm(depth)) {}

  void extract(int64_t first, int64_t k_groups, Norms& norms) {
    taken_.resize(panel_.columns);
    for (int64_t g = 0; g < 2 * panel_.columns; ++g) {
      for (int64_t k = first; norms.heavy_pairs[g] > 0 && k < first + k_groups; ++k) {
        if (!has_headroom(weight(k, g, 0), weight(k, g, 1))) take_largest(k, 1, g, norms);
      }
      while (norms.total[g] > max_norm_) take_largest(first, k_groups, g, norms);
    }
  }

  SparseOutliers outliers() {
    SparseOutliers result{.starts = {0}};
    for (std::vector<Outlier>& column : taken_) {
      add_terms(column, result.terms);
      result.starts.push_back(static_cast<int32_t>(result.terms.size()));
    }
    if (!result.terms.empty()) result.terms.resize(result.terms.size() + kSparseLookahead);
    return result;
  }

 private:
  int8_t& weight(int64_t k, int64_t acc, int64_t member) const {
    return panel_.weights[k * panel_.columns * kHeadroomKr + 2 * acc + member];
  }

  void take_largest(int64_t first, int64_t k_groups, int64_t acc, Norms& norms) {
    // With a weight's index in the low bits, one maximum finds both, and without a branch.
    constexpr int kIndices = 2 * kMaxDepth;
    int best = 0;
    for (int i = 0; i < 2 * k_groups; ++i)
      best = std::max(best, std::abs(weight(first + i / 2, acc, i % 2)) * kIndices + i);
    const int64_t k = first + best % kIndices / 2;
    const int8_t value = std::exchange(weight(k, acc, best % 2), 0);
    norms.total[acc] = static_cast<int16_t>(norms.total[acc] - std::abs(value));
    norms.negative[acc] = static_cast<int16_t>(norms.negative[acc] + std::min<int>(value, 0));

    const int64_t input = k * kHeadroomKr + acc % 2 * 2 + best % 2;
    taken_[acc / 2].push_back({static_cast<int32_t>(input * kSparseRows), value});
  }

  Int8Panel panel_;
  int16_t max_norm_;
  std::vector<std::vector<Outlier>> taken_;
};

// Writes the values that a block's int16 accumulators start from. They end up in the int32
// accumulators, so they are subtracted from the bias.
void write_offsets(const Norms& norms, int64_t columns, std::byte* to, uint32_t* bias) {
  std::array<int16_t, kMaxAccumulators> offsets;
  // The lowest sum that an accumulator can reach lands on INT16_MIN.
  for (int64_t g = 0; g < 2 * columns; ++g)
    offsets[g] = static_cast<int16_t>(INT16_MIN + UINT8_MAX * norms.negative[g]);
  for (int64_t c = 0; c < columns; ++c) bias[c] -= offsets[2 * c] + offsets[2 * c + 1];
  std::memcpy(to, offsets.data(), 2 * columns * sizeof(int16_t));
}

// Copies a panel without its outliers and with the offsets, and returns the outliers.
SparseOutliers split_panel(const Int8Panel& panel, int64_t depth, std::byte* to, uint32_t* bias) {
  const int64_t stride = panel.columns * kHeadroomKr;
  OutlierExtractor extractor(panel, depth);
  for_each_block(panel, depth, [&](int64_t first, int64_t k_groups) {
    const int8_t* block = panel.weights + first * stride;
    Norms norms = norms_of(block, k_groups, 2 * panel.columns);
    if (estimate_outliers(norms, 2 * panel.columns, depth) > 0)
      extractor.extract(first, k_groups, norms);
    if (depth > 1) write_offsets(norms, panel.columns, std::exchange(to, to + stride), bias);
    std::memcpy(std::exchange(to, to + k_groups * stride), block, k_groups * stride);
  });
  return extractor.outliers();
}

// The cycles that a full tile takes for one K group, as measured on AMD's Zen 3 and Zen 4.
constexpr double kInt16GemmCycles = 16.5;

double dense_cycles(int64_t depth, int64_t segment_groups) {
  constexpr double kWideningEach = 12.4;
  constexpr double kWithoutWidening = 7.9;
  constexpr double kWidening = 9;
  const double widenings =
      static_cast<double>(ceil_div(segment_groups, depth)) / static_cast<double>(segment_groups);
  return depth == 1 ? kWideningEach : kWithoutWidening + kWidening * widenings;
}

double estimate_outliers(const Int8Panel& panel, int64_t depth) {
  double count = 0;
  for_each_block(panel, depth, [&](int64_t first, int64_t k_groups) {
    const int8_t* block = panel.weights + first * panel.columns * kHeadroomKr;
    count +=
        estimate_outliers(norms_of(block, k_groups, 2 * panel.columns), 2 * panel.columns, depth);
  });
  return count;
}

// Returns what `count` outliers add to dense_cycles(), in one of a layer's `panels`.
double sparse_cycles(const Int8Panel& panel, double count, int64_t panels, int64_t rows) {
  constexpr double kPerOutlier = 0.4;  // An estimate.
  constexpr double kPerPanel = 160;
  constexpr double kTransposing = 5;   // Once for all the panels.
  constexpr int64_t kVectorRows = 32;  // Fewer rows take as long as a whole vector of them.
  if (count == 0) return 0;
  if (panel.k_groups > INT32_MAX / kHeadroomKr / kSparseRows) return HUGE_VAL;  // Offsets overflow.
  const double padding =
      rows == 0 ? 1 : static_cast<double>(round_up(rows, kVectorRows)) / static_cast<double>(rows);
  return padding * (kTransposing / static_cast<double>(panels) +
                    (kPerPanel + kPerOutlier * count) / static_cast<double>(panel.k_groups));
}

class Int16AccumulationGemm : public GemmKernel {
 public:
  // Blocks start anew at each tap, if taps are whole K groups. Callers block their rows by the
  // usual `mr`, although AVX2's tile has one row less at a depth of 1.
  Int16AccumulationGemm(const CpuInfo& cpu, const GemmProblem& problem, int depth)
      : GemmKernel(
            cpu, problem,
            {.name = depth == 1   ? "gemm-headroom"
                     : depth <= 4 ? "gemm-span4"
                                  : "gemm-span8",
             .input_type = Element::kUInt8,
             .weight_type = Element::kInt8,
             .mr = cpu.kernels.tile_rows,
             .nr = cpu.kernels.panel_columns,
             .kr = kHeadroomKr,
             .column_multiple = cpu.kernels.lanes,
             .segment_taps =
                 depth > 1 && problem.channels % kHeadroomKr == 0 ? 1 : problem.adjacent_taps,
             .cut_groups = depth,
             .extra_bytes = depth > 1 ? kLaneBytes : 0,
             .requantizes = true,
             .joins_panels = depth == 1}) {}

  double cost() const override {
    return (dense_cycles(cut_groups, segment_groups()) + sparse_cycles_) / kInt16GemmCycles;
  }

  // Returns the cheapest depth's kernel. It counts outliers on a few panels, which have the same
  // default layout at every depth.
  static std::unique_ptr<GemmKernel> cheapest(const CpuInfo& cpu, const GemmProblem& problem) {
    std::vector<Int16AccumulationGemm> options;
    for (const int depth : kAccumulationDepths) options.emplace_back(cpu, problem, depth);
    const int64_t panels = options[0].panels();
    const int64_t samples = std::min<int64_t>(3, problem.groups * panels);
    std::vector<int8_t> buffer;
    for (int64_t i = 0; i < samples; ++i) {
      Int8Panel panel = options[0].load(problem.groups * panels * i / samples, buffer);
      for (Int16AccumulationGemm& option : options) {
        panel.segment_groups = option.segment_groups();
        const double count = estimate_outliers(panel, option.cut_groups);
        option.side_bytes_ +=
            count / 4 * sizeof(SparseTerm) / static_cast<double>(panel.columns * samples);
        option.sparse_cycles_ +=
            sparse_cycles(panel, count, panels, problem.rows) / static_cast<double>(samples);
      }
    }
    return std::make_unique<Int16AccumulationGemm>(
        *std::ranges::min_element(options, {}, &GemmKernel::total_cost));
  }

  void pack_constants(std::byte* to, uint32_t* bias) override {
    std::vector<int8_t> buffer;
    for (int64_t index = 0; index < problem_.groups * panels(); ++index) {
      const int64_t panel = index % panels();
      // The padding's offsets must not reach the bias of the next group.
      std::array<uint32_t, kMaxAccumulators / 2> shifts{};
      outliers_.push_back(split_panel(load(index, buffer), cut_groups,
                                      to + panel_offset(panel, index / panels()), shifts.data()));
      for (int64_t c = 0; c < columns(panel); ++c) *bias++ += shifts[c];
    }
    if (std::ranges::all_of(outliers_, &std::vector<SparseTerm>::empty, &SparseOutliers::terms))
      return;
    name = "gemm-excess";
    joins_panels = false;
    packed_row_count = kSparseRows;
    packed_rows_bytes = kSparseRows * segments() * segment_input_bytes();
  }

  void pack_rows(const GemmBlock& block, std::byte* to) const override {
    kernels_.transpose_rows({block.rows, block.row_count, block.segments, block.segment_count, to});
  }

  void run(const GemmBlock& block) const override {
    if (packed_row_count == 0 || !block.is_first_k_block)
      return kernels_.broadcast_gemm({block, Dot::kInt8Headroom, cut_groups});
    GemmBlock dense = block;
    if (const SparseOutliers& own = outliers_[block.panel_index]; !own.terms.empty()) {
      kernels_.sparse_gemm({block.packed_rows, block.row_count, own.terms.data(), own.starts.data(),
                            block.columns, block.bias, block.accumulators,
                            block.accumulator_stride});
      dense.bias = block.accumulators;
      dense.bias_stride = block.accumulator_stride;
    }
    if (block.is_cold && block.panel_index + 1 < std::ssize(outliers_))
      prefetch(outliers_[block.panel_index + 1]);
    kernels_.broadcast_gemm({dense, Dot::kInt8Headroom, cut_groups});
  }

 private:
  static void prefetch(const SparseOutliers& next) {
    const std::span terms = std::as_bytes(std::span(next.terms));
    for (size_t at = 0; at < terms.size(); at += 64) __builtin_prefetch(&terms[at], 0, 2);
    __builtin_prefetch(next.starts.data());
  }

  // Packs a panel, counted through all groups, into `buffer` in the default layout.
  Int8Panel load(int64_t index, std::vector<int8_t>& buffer) const {
    const int64_t panel = index % panels();
    const int64_t k_groups = segments() * segment_groups();
    buffer.resize(k_groups * nr * kr);
    pack_panel(
        problem_.constant_weights.from_column(index / panels() * problem_.columns + panel * nr),
        columns(panel), reinterpret_cast<std::byte*>(buffer.data()));
    return {buffer.data(), k_groups, padded_columns(panel), segment_groups()};
  }

  double sparse_cycles_ = 0;
  std::vector<SparseOutliers> outliers_;  // For each group and panel.
};

}  // namespace

double time_saved_at_depth(int depth) {
  return std::round(100 * (1 - dense_cycles(depth, depth) / dense_cycles(1, 1))) / 100;
}

std::unique_ptr<GemmKernel> int16_accumulation_gemm(const CpuInfo& cpu, const GemmProblem& problem,
                                                    int depth) {
  return std::make_unique<Int16AccumulationGemm>(cpu, problem, depth);
}

std::unique_ptr<GemmKernel> make_int16_accumulation_gemm(const CpuInfo& cpu,
                                                         const GemmProblem& problem) {
  const bool takes = problem.input_type == Element::kUInt8 && problem.weight_type == Element::kInt8;
  return takes && problem.is_constant() ? Int16AccumulationGemm::cheapest(cpu, problem) : nullptr;
}

}  // namespace octavo::kernels
