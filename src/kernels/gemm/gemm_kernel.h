// The interface of a GEMM kernel, which computes C[M][N] = bias + A[M][K] B[K][N], and the choice
// among the kernels. A holds the inputs, B the weights and C the accumulators.
//
// A kernel computes `mr` rows by `nr` columns of C at a time, and consumes K in groups of `kr`
// elements. It packs B into panels of `nr` columns, in a layout of its own. A is read in place
// through one pointer for each row (Dukhan 2019, "The Indirect Convolution Algorithm"). Along K, a
// row is a list of segments, one for each tap of a convolution or for several adjacent taps. Each
// segment is padded to whole K groups, and the weights of the padding are zeros.
//
// docs/internals/architecture.md shows how to add a kernel.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "base/shape.h"
#include "kernels/isa.h"

namespace octavo::kernels {

// Weights before packing, with a column for each output channel. Strides are in bytes. Either
// adjacent columns or all the weights of one column, as [channel][tap], must be contiguous.
struct WeightMatrix {
  const std::byte* first = nullptr;
  int64_t channel_stride = 0;
  int64_t column_stride = 0;

  WeightMatrix from_column(int64_t column) const {
    return {first + column * column_stride, channel_stride, column_stride};
  }
};

struct GemmProblem {
  Element input_type;
  Element weight_type;
  int64_t columns;            // N, for each group.
  int64_t channels;           // K is taps * channels.
  int64_t taps = 1;           // The positions in a convolution's window.
  int64_t adjacent_taps = 1;  // How many successive taps lie next to each other in an input row.
  int64_t groups = 1;         // Independent products, whose weights follow each other as columns.
  int64_t rows = 0;           // M, or 0 if unknown. It is a hint: a kernel must take any number.
  int64_t max_kr = 64;        // A caller that cannot pad its rows to any `kr` lowers this.

  // A layer gives its weights here, and keeps them until pack_constants() returns. A kernel may
  // then ask for int16 in place of uint8 inputs, for packed rows, or for a change of the bias.
  WeightMatrix constant_weights;

  bool is_constant() const { return constant_weights.first != nullptr; }
  bool is_constant_int8() const {
    return is_constant() && input_type == Element::kUInt8 && weight_type == Element::kInt8;
  }
};

// The tile sizes and the packed layout of a kernel, by which its callers block their work.
struct GemmTraits {
  std::string_view name;  // What a profile shows for a layer that uses the kernel.
  Element input_type;     // The types that run() reads.
  Element weight_type;
  int64_t mr;
  int64_t nr;               // At most 64.
  int64_t kr;               // 1 for floats.
  int64_t column_multiple;  // What panels are padded to: Kernels::lanes, or kMaxLanes.
  int64_t segment_taps;     // The taps in a segment: the problem's adjacent_taps, or 1.
  int64_t k_group_bytes = kr * bytes_of(weight_type);  // The packed size of a column's K group.
  // A segment may be cut only at multiples of `cut_groups` K groups. Each such piece may take extra
  // bytes in each column of the panel, such as a block's scale or offsets.
  int64_t cut_groups = 1;
  int64_t extra_bytes = 0;
  // If not 0, the caller passes this many rows at a time through pack_rows(), which writes
  // `packed_rows_bytes`. run() may then write up to mr - 1 rows of accumulators past the last.
  int64_t packed_row_count = 0;
  int64_t packed_rows_bytes = 0;
  bool requantizes = false;   // Whether run() takes GemmBlock::epilogue.
  bool joins_panels = false;  // Whether run() takes GemmBlock::panel_stride.
};

// A kernel that is set up for one problem. Several threads may call its const functions at once.
class GemmKernel : public GemmTraits {
 public:
  GemmKernel(const CpuInfo& cpu, const GemmProblem& problem, const GemmTraits& traits);
  virtual ~GemmKernel() = default;

  // The estimated time of a multiply-add, where the int16 kernel of the same CPU takes 1.
  virtual double cost() const = 0;
  // cost() plus the time to read the packed weights, which matters where few rows share them.
  double total_cost() const;
  virtual void run(const GemmBlock& block) const = 0;

  // Packs the first `width` columns as one panel. The default layout is [K group][column][kr].
  // Float and int16 kernels must keep it, since Winograd transforms their panels.
  virtual void pack_panel(const WeightMatrix& weights, int64_t width, std::byte* to) const;
  // Packs all panels, into packed_bytes(). It allocates nothing if adjacent columns are contiguous,
  // or if there is one tap and K is whole K groups of four bytes that need no widening.
  void pack(const WeightMatrix& weights, std::byte* to) const;
  // Packs the problem's constant weights. It may add to `bias`, which has an int32 for each column
  // of each group, and may update `name` and the packed row traits by what it finds.
  virtual void pack_constants(std::byte* to, uint32_t* /*bias*/) {
    pack(problem_.constant_weights, to);
  }
  // Rearranges the rows of `block`, whose segments cover all of K, for all panels to share.
  virtual void pack_rows(const GemmBlock& /*block*/, std::byte* /*to*/) const {}

  int64_t segments() const { return problem_.taps / segment_taps; }
  int64_t segment_groups() const { return segment_groups_; }  // The K groups in each segment.
  int64_t segment_input_bytes() const { return segment_groups_ * kr * bytes_of(input_type); }

  int64_t panels() const { return ceil_div(problem_.columns, nr); }  // For each of problem.groups.
  int64_t columns(int64_t panel) const { return std::min(nr, problem_.columns - panel * nr); }
  int64_t padded_columns(int64_t panel) const { return round_up(columns(panel), column_multiple); }
  int64_t padded_columns() const { return padded_columns_; }

  // The bytes that a segment, or a piece of one, takes in each padded column of a panel.
  int64_t column_bytes(int64_t k_groups) const {
    return k_groups * k_group_bytes + ceil_div(k_groups, cut_groups) * extra_bytes;
  }
  int64_t panel_offset(int64_t panel, int64_t group = 0) const {
    return (group * padded_columns_ + panel * nr) * column_bytes_;
  }
  int64_t packed_bytes() const { return panel_offset(0, problem_.groups); }

 protected:
  const Kernels& kernels_;
  GemmProblem problem_;
  double side_bytes_ = 0;  // For each column, the size of any weights kept outside the panels.

 private:
  int64_t segment_groups_;
  int64_t padded_columns_;
  int64_t column_bytes_;
};

// Returns a kernel that is set up for the problem, or null if the kernel cannot do it on this CPU.
using GemmFactory = std::unique_ptr<GemmKernel>(const CpuInfo& cpu, const GemmProblem& problem);

// The factories of all the kernels that select_gemm() considers for this instruction set.
std::span<GemmFactory* const> gemm_kernels(Isa isa);

// Returns the kernel of least total_cost() that can do the problem. Among equals, the first listed
// wins.
std::unique_ptr<GemmKernel> select_gemm(const GemmProblem& problem, const CpuInfo& cpu);

inline constexpr std::array<std::byte, 64 * kAccumulatorBytes> kZeroBias{};
inline constexpr int64_t kMaxStridedRows = 48;

// Up to kMaxStridedRows evenly spaced rows times one panel, for a problem with a single tap.
struct StridedBlock {
  const std::byte* first_row;
  int64_t row_stride;
  int64_t rows;
  const std::byte* panel;
  int64_t columns;  // The panel's padded width.
  std::byte* accumulators;
  int64_t accumulator_stride;
  bool accumulate = false;  // Whether to add to the accumulators, instead of overwriting them.
};

void run_strided(const GemmKernel& gemm, const StridedBlock& block);

}  // namespace octavo::kernels
