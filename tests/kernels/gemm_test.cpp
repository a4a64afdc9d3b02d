// Sweeps every listed GEMM kernel against plain loops. A new kernel needs no change here.
#include <gtest/gtest.h>

#include <bit>
#include <cstring>

#include "kernels/emulated_dedicated.h"
#include "kernels/gemm/amx.h"
#include "kernels/gemm/headroom.h"
#include "kernels/gemm/int16_accumulation.h"
#include "kernels/guarded.h"

namespace octavo::kernels {
namespace {

using testing::Guarded;

struct Range {
  int low;
  int high;
};

// A problem with random whole numbers. The floats are small, so every order of summing is exact.
struct Case {
  GemmProblem problem;
  Range inputs;
  Range weights;
  bool is_constant = true;
  bool is_column_major = true;
};

std::vector<int> random_values(int64_t count, Range range) {
  std::minstd_rand engine(count * 31 + range.low + range.high);
  std::vector<int> values(count);
  for (int& value : values)
    value = range.low + static_cast<int>(engine() % (range.high - range.low + 1));
  return values;
}

void put(Element type, std::byte* array, int64_t index, int value) {
  if (type == Element::kFloat) {
    reinterpret_cast<float*>(array)[index] = static_cast<float>(value);
  } else {
    std::memcpy(array + index * bytes_of(type), &value, bytes_of(type));  // Little-endian.
  }
}

// Drives a kernel as a layer does. K goes in two blocks if there is room, the second cut as finely
// as the kernel allows. The rows' segments are padded with ones, which must not count.
void multiply(const GemmKernel& gemm, const GemmProblem& p, const std::vector<int>& x,
              int64_t group, const std::byte* packed, const std::byte* bias,
              std::byte* accumulators) {
  const int64_t length = gemm.segment_groups() * gemm.kr;
  const int64_t used = gemm.segment_taps * p.channels;
  const int64_t size = bytes_of(gemm.input_type);
  const Guarded<std::byte> inputs(p.rows * gemm.segments() * length * size);
  for (int64_t i = 0; i < p.rows * gemm.segments() * length; ++i)
    put(gemm.input_type, inputs.bytes(), i,
        i % length < used ? x[i / length * used + i % length] : 1);
  std::vector<const std::byte*> rows(p.rows);
  for (int64_t r = 0; r < p.rows; ++r)
    rows[r] = inputs.bytes() + r * gemm.segments() * length * size;
  const int64_t cut = std::min(gemm.cut_groups, gemm.segment_groups());
  std::vector<KSegment> segments = {{0, cut}};
  if (cut < gemm.segment_groups())
    segments.push_back({cut * gemm.kr * size, gemm.segment_groups() - cut});
  for (int64_t s = 1; s < gemm.segments(); ++s)
    segments.push_back({s * length * size, gemm.segment_groups()});

  const int64_t stride = gemm.padded_columns() * kAccumulatorBytes;
  const int64_t count = gemm.packed_row_count > 0 ? gemm.packed_row_count : p.rows;
  const Guarded<std::byte> packed_rows(gemm.packed_rows_bytes);
  for (int64_t row = 0; row < p.rows; row += count) {
    const GemmBlock all{&rows[row], std::min(count, p.rows - row), segments.data(),
                        std::ssize(segments)};
    if (gemm.packed_row_count > 0) gemm.pack_rows(all, packed_rows.bytes());
    for (int64_t panel = 0; panel < gemm.panels(); ++panel) {
      GemmBlock block = all;
      block.segment_count = 1;
      block.panel = block.prefetch = packed + gemm.panel_offset(panel, group);
      block.columns = gemm.padded_columns(panel);
      block.bias = bias + (group * p.columns + panel * gemm.nr) * kAccumulatorBytes;
      block.accumulators = accumulators + row * stride + panel * gemm.nr * kAccumulatorBytes;
      block.accumulator_stride = stride;
      block.prefetch_bytes = block.columns * gemm.column_bytes(cut);
      block.packed_rows = packed_rows.bytes();
      block.panel_index = group * gemm.panels() + panel;
      block.is_first_k_block = block.is_cold = true;
      gemm.run(block);
      ++block.segments;
      block.segment_count = all.segment_count - 1;
      block.panel += block.columns * gemm.column_bytes(cut);
      block.bias = block.accumulators;
      block.bias_stride = stride;
      block.is_first_k_block = false;
      block.k_offset = gemm.column_bytes(cut);
      if (block.segment_count > 0) gemm.run(block);
    }
  }
}

// Returns the kernel's name, or "" if `make` does not take the problem.
std::string_view check(const auto& make, const Kernels& kernels, const Case& c) {
  GemmProblem p = c.problem;
  const int64_t depth = p.channels * p.taps;
  const int64_t columns = p.groups * p.columns;
  const int64_t size = bytes_of(p.weight_type);
  const std::vector<int> w = random_values(columns * depth, c.weights);  // [column][channel][tap]
  const Guarded<std::byte> stored(columns * depth * size);
  for (int64_t i = 0; i < columns * depth; ++i)
    put(p.weight_type, stored.bytes(), c.is_column_major ? i : i % depth * columns + i / depth,
        w[i]);
  const WeightMatrix matrix{stored.bytes(), (c.is_column_major ? p.taps : columns) * size,
                            (c.is_column_major ? depth : 1) * size};
  if (c.is_constant) p.constant_weights = matrix;
  const std::unique_ptr<GemmKernel> gemm = make(CpuInfo{kernels}, p);
  if (gemm == nullptr) return "";
  EXPECT_GT(gemm->cost(), 0);

  const bool is_float = p.input_type == Element::kFloat;
  const std::vector<int> start = random_values(columns, {-1000, 1000});
  const Guarded<uint32_t> bias(columns - p.columns + gemm->padded_columns());
  for (int64_t n = 0; n < columns; ++n)
    put(is_float ? Element::kFloat : Element::kInt32, bias.bytes(), n, start[n]);
  const Guarded<std::byte> packed(gemm->packed_bytes());
  c.is_constant ? gemm->pack_constants(packed.bytes(), bias.data())
                : gemm->pack(matrix, packed.bytes());

  const std::vector<int> x = random_values(p.rows * depth, c.inputs);  // [row][tap][channel]
  const int64_t spare_rows = gemm->packed_row_count > 0 ? gemm->mr - 1 : 0;
  const Guarded<uint32_t> y((p.rows + spare_rows) * gemm->padded_columns());
  for (int64_t group = 0; group < p.groups; ++group) {
    multiply(*gemm, p, x, group, packed.bytes(), bias.bytes(), y.bytes());
    for (int64_t i = 0; i < p.rows * p.columns; ++i) {
      const int* row = &x[i / p.columns * depth];
      const int64_t n = group * p.columns + i % p.columns;
      const int* column = &w[n * depth];
      int64_t expected = start[n];
      for (int64_t tap = 0; tap < p.taps; ++tap) {
        for (int64_t k = 0; k < p.channels; ++k) expected += *row++ * column[k * p.taps + tap];
      }
      const uint32_t bits = y[i / p.columns * gemm->padded_columns() + i % p.columns];
      if (bits == (is_float ? std::bit_cast<uint32_t>(static_cast<float>(expected))
                            : static_cast<uint32_t>(expected)))
        continue;
      ADD_FAILURE() << gemm->name << " is wrong at " << i << " of " << p.rows << "x" << p.columns
                    << "x" << depth;
      break;
    }
  }
  return gemm->name;
}

// Every pair of operand types, with weights that have every kind of headroom.
constexpr Case kOperands[] = {
    {{Element::kFloat, Element::kFloat}, {-9, 9}, {-9, 9}},
    {{Element::kInt16, Element::kInt16}, {-9000, 9000}, {-6000, 6000}},
    {{Element::kInt16, Element::kInt8}, {-9000, 9000}, {-128, 127}},
    {{Element::kUInt8, Element::kInt16}, {0, 255}, {-255, 255}},
    {{Element::kUInt8, Element::kInt8}, {0, 255}, {-128, 127}},
    {{Element::kUInt8, Element::kInt8}, {0, 255}, {-64, 64}},
    {{Element::kUInt8, Element::kInt8}, {0, 255}, {-16, 16}},
};

class Gemm : public testing::KernelTest {
 protected:
  // Calls body(factory, case, traits) for each listed kernel and each pair of types that it takes.
  void for_each_kernel(const auto& body) {
    for (GemmFactory* make : gemm_kernels(k.isa)) {
      int taken = 0;
      for (const Case& operands : kOperands) {
        const Guarded<float> weights(64);
        const GemmProblem& p = operands.problem;
        const int64_t size = bytes_of(p.weight_type);
        const auto gemm = make({k}, {p.input_type,
                                     p.weight_type,
                                     1,
                                     64,
                                     1,
                                     1,
                                     1,
                                     1,
                                     64,
                                     {weights.bytes(), size, 64 * size}});
        if (gemm == nullptr) continue;
        ++taken;
        body(make, operands, *gemm);
      }
      // It may need an extension that this CPU lacks.
      if (taken == 0) std::cout << "A listed kernel took no problem, and was not tested.\n";
    }
  }
};

TEST_P(Gemm, EveryKernelCoversEveryTileShape) {
  for_each_kernel([&](GemmFactory* make, Case c, const GemmTraits& traits) {
    for (int64_t rows = 1; rows <= std::max<int64_t>(19, 2 * traits.mr + 1); ++rows) {
      for (int64_t columns = 1; columns <= traits.nr;
           columns += std::max<int64_t>(traits.column_multiple - 1, 1)) {
        for (const int64_t k_groups : {1, 7}) {
          c.problem = {c.problem.input_type, c.problem.weight_type, columns, k_groups * traits.kr};
          c.problem.rows = rows;
          check(make, k, c);
        }
      }
    }
  });
}

TEST_P(Gemm, EveryKernelPacksTapsGroupsAndPartialKGroups) {
  for_each_kernel([&](GemmFactory* make, Case c, const GemmTraits& traits) {
    for (const int64_t channels : {int64_t{1}, int64_t{3}, 2 * traits.kr, 9 * traits.kr + 1}) {
      for (const auto& [taps, adjacent] : {std::pair(1, 1), {6, 1}, {6, 3}}) {
        for (const int64_t rows : {1, 3}) {
          c.problem = {c.problem.input_type,
                       c.problem.weight_type,
                       traits.nr + 3,
                       channels,
                       taps,
                       adjacent,
                       2,
                       rows};
          c.is_column_major = taps > 1 || channels % 2 == rows / 2;
          for (const bool is_constant : {true, false}) {
            c.is_constant = is_constant;
            check(make, k, c);
          }
        }
      }
    }
  });
}

TEST_P(Gemm, NoKernelSaturatesOnExtremeValues) {
  for (GemmFactory* make : gemm_kernels(k.isa)) {
    for (const int64_t depth : {4, 64, 4096}) {
      for (const int weight : {127, -128, 64, -64})
        check(make, k,
              {{Element::kUInt8, Element::kInt8, 3, depth, 1, 1, 1, 7},
               {255, 255},
               {weight, weight}});
    }
  }
}

TEST_P(Gemm, SelectsAKernelThatReadsTheInputsAsTheyAreUnlessTheWeightsAreConstant) {
  for (const Case& c : kOperands) {
    if (c.problem.input_type == Element::kUInt8 && c.problem.weight_type == Element::kInt16)
      continue;
    const auto gemm = select_gemm({c.problem.input_type, c.problem.weight_type, 5, 12}, {k});
    EXPECT_EQ(gemm->input_type, c.problem.input_type);
    EXPECT_EQ(gemm->packed_row_count, 0);
  }
}

TEST_P(Gemm, Int16AccumulationIsExactForAnyWeights) {
  for (int depth = 1; k.gains_from_headroom && depth <= kAccumulationDepths.back(); depth *= 2) {
    const auto make = [&](const CpuInfo& cpu, const GemmProblem& problem) {
      return int16_accumulation_gemm(cpu, problem, depth);
    };
    for (int64_t columns = k.lanes; columns <= k.panel_columns; columns += k.lanes) {
      for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 30, 33, 47, 48, 65, 95, 96}) {
        const int64_t k_groups = 2 * ((rows - 1) % 9) + 3;
        const int limit = std::min(kMaxAccumulatorNorm / 2 / depth, 64);
        const auto has_outliers = [&](int min_input, int low, int high) {
          const GemmProblem problem{
              Element::kUInt8, Element::kInt8, columns, 4 * k_groups, 2, 1, 1, rows};
          return check(make, k, {problem, {min_input, 255}, {low, high}}) == "gemm-excess";
        };
        EXPECT_FALSE(has_outliers(0, -limit, limit));
        EXPECT_FALSE(has_outliers(255, limit, limit));
        EXPECT_FALSE(has_outliers(255, -limit, -limit));
        EXPECT_EQ(has_outliers(255, limit + 1, limit + 1), k_groups >= depth);
        EXPECT_TRUE(has_outliers(0, -128, 127));
        EXPECT_TRUE(has_outliers(255, -128, -128));
      }
    }
  }
}

TEST_P(Gemm, LayersTakeTheDedicatedKernelOfArm) {
  const GemmProblem problem{Element::kUInt8, Element::kInt8, 70, 44, 9, 3, 1, 13};
  const std::string_view name =
      check([](const CpuInfo& cpu, const GemmProblem& p) { return select_gemm(p, cpu); }, k,
            {problem, {0, 255}, {-128, 127}});
  EXPECT_EQ(name == "gemm-sdot", k.isa == Isa::kNeonDot);
  EXPECT_EQ(name == "gemm-i8mm", k.isa == Isa::kNeonI8mm);
}

OCTAVO_TEST_EVERY_TABLE(Gemm);

#if defined(__x86_64__)
// The model on any CPU, and the instructions themselves where they exist.
std::vector<Kernels> amx_tables() {
  std::vector<Kernels> tables = {with_modelled_gemm(kEmulatedAvx512, Isa::kAmx)};
  if (best_isa() == Isa::kAmx) tables.push_back(kernels_for(Isa::kAmx));
  return tables;
}

TEST(Amx, CoversEveryTileShapeAndEveryPartialTileAlongK) {
  const auto expect_exact = [](const GemmProblem& problem, Range inputs, Range weights) {
    for (const Kernels& table : amx_tables())
      EXPECT_EQ(check(make_amx_gemm, table, {problem, inputs, weights}), "gemm-amx");
  };
  constexpr Element kIn = Element::kUInt8;
  constexpr Element kWeights = Element::kInt8;
  for (const int64_t rows : {1, 15, 16, 17, 32, 33, 49, 64, 65, 100}) {
    for (const int64_t columns : {1, 16, 17, 33, 64, 83})
      expect_exact({kIn, kWeights, columns, 136, 1, 1, 1, rows}, {0, 255}, {-128, 127});
  }
  for (int64_t channels = 61; channels <= 196; ++channels)
    expect_exact({kIn, kWeights, 19, channels, 1, 1, 1, 3}, {0, 255}, {-128, 127});
  for (const int64_t channels : {3, 16, 37}) {
    for (const int64_t adjacent : {1, 7})
      expect_exact({kIn, kWeights, 35, channels, 49, adjacent, 2, 18}, {0, 255}, {-128, 127});
  }
  for (const int weight : {127, -128})
    expect_exact({kIn, kWeights, 3, 4096, 1, 1, 1, 7}, {255, 255}, {weight, weight});
}

TEST(Amx, LeavesFewRowsAndShortProductsToVnni) {
  const auto select = [](const CpuInfo& cpu, const GemmProblem& p) { return select_gemm(p, cpu); };
  const auto kernel = [&](int64_t rows, int64_t channels) {
    const GemmProblem problem{Element::kUInt8, Element::kInt8, 64, channels, 1, 1, 1, rows};
    return check(select, amx_tables()[0], {problem, {0, 255}, {-128, 127}});
  };
  EXPECT_EQ(kernel(49, 256), "gemm-amx");
  EXPECT_NE(kernel(1, 256), "gemm-amx");
  EXPECT_NE(kernel(49, 32), "gemm-amx");
}

TEST(Amx, ChecksItselfAgainstThePortableKernel) {
  Kernels amx = amx_tables()[0];
  EXPECT_TRUE(amx_gemm_agrees(amx, kernels_for(Isa::kScalar)));
  amx.dedicated_gemm = faulty_amx_gemm;
  EXPECT_FALSE(amx_gemm_agrees(amx, kernels_for(Isa::kScalar)));
}

TEST(Amx, ConfiguresTheTilesOnlyIfAnotherLibraryChangedThem) {
  configure_tiles_as_another_library();
  const int64_t before = tile_configuration_loads();
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(amx_gemm_agrees(amx_tables()[0], kernels_for(Isa::kScalar)));
    EXPECT_EQ(tile_configuration_loads(), before + 1);
  }
}
#endif

// A kernel with other tile sizes than any that ships, and the default packing.
class WideGemm : public GemmKernel {
 public:
  WideGemm(const CpuInfo& cpu, const GemmProblem& problem)
      : GemmKernel(
            cpu, problem,
            {"wide", Element::kUInt8, Element::kInt8, 16, 32, 8, 16, problem.adjacent_taps}) {}

  double cost() const override { return 1; }

  void run(const GemmBlock& b) const override {
    for (int64_t i = 0; i < b.row_count * b.columns; ++i) {
      const int64_t r = i / b.columns;
      const int64_t c = i % b.columns;
      int32_t acc = reinterpret_cast<const int32_t*>(b.bias + r * b.bias_stride)[c];
      const auto* w = reinterpret_cast<const int8_t*>(b.panel) + c * kr;
      for (const KSegment& segment : std::span(b.segments, b.segment_count)) {
        for (int64_t j = 0; j < segment.k_groups * kr; ++j)
          acc +=
              static_cast<int>(b.rows[r][segment.offset + j]) * w[j / kr * b.columns * kr + j % kr];
        w += segment.k_groups * b.columns * kr;
      }
      reinterpret_cast<int32_t*>(b.accumulators + r * b.accumulator_stride)[c] = acc;
    }
  }
};

TEST(DefaultPacking, ServesAKernelWithOtherTileSizes) {
  const auto make = [](const CpuInfo& cpu, const GemmProblem& problem) {
    return std::make_unique<WideGemm>(cpu, problem);
  };
  for (const int64_t channels : {3, 16, 21}) {
    for (const int64_t taps : {1, 3}) {
      check(make, kernels_for(Isa::kScalar),
            {{Element::kUInt8, Element::kInt8, 37, channels, taps, taps, 2, 17},
             {0, 255},
             {-128, 127}});
    }
  }
}

// Quantized files depend on these two numbers.
TEST(Headroom, SavesAFixedShareOfTheTimeAtEachDepth) {
  EXPECT_EQ(time_saved_at_depth(4), 0.18);
  EXPECT_EQ(time_saved_at_depth(8), 0.27);
}

TEST(Headroom, HoldsExactlyWhereSixteenBitsCannotOverflow) {
  for (int a = -128; a <= 127; ++a) {
    for (int b = -128; b <= 127; ++b) {
      const bool fits =
          255 * std::max({a, b, a + b}) <= 32767 && 255 * std::min({a, b, a + b}) >= -32768;
      ASSERT_EQ(has_headroom(a, b), fits) << a << " " << b;
    }
  }
  EXPECT_TRUE(has_headroom(std::vector<int8_t>{-100, 127, 127, 1}));
  EXPECT_FALSE(has_headroom(std::vector<int8_t>{0, 0, 127, 2}));
}

}  // namespace
}  // namespace octavo::kernels
