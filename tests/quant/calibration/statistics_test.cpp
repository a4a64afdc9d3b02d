#include "quant/calibration/statistics.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/dtype.h"
#include "base/error.h"
#include "kernels/isa.h"
#include "quant/recipe/recipe.h"
#include "support/checks.h"

namespace octavo::quant {
namespace {

using enum RangeMethod;
using enum Scheme;

const Strings kGroup = {"x"};

// One tensor. Each sample has its channels last.
Statistics statistics_of(std::span<const Floats> samples, int64_t channels = 1) {
  const kernels::Kernels& kernels = kernels_for(best_isa());
  Statistics statistics{std::ssize(samples), {kGroup}, {{"x", TensorStatistics(channels)}}};
  TensorStatistics& tensor = statistics.tensors.at("x");
  for (const Floats& values : samples)
    tensor.add(kernels, values, kernels.extremes(values.data(), std::ssize(values)));
  return statistics;
}

Range range_of(const Floats& values, const RangeRule& rule, Scheme scheme = kAsymmetric) {
  return choose_range(statistics_of({&values, 1}), kGroup, rule, scheme);
}

Recipe recipe_of(Statistics statistics) {
  Recipe recipe{.statistics = std::move(statistics)};
  refresh_ranges(recipe);
  return recipe;
}

// Heavy-tailed, with channels of several sizes.
std::vector<Floats> random_samples(size_t count, size_t channels, size_t positions = 3) {
  std::mt19937 random(1);
  std::student_t_distribution<float> draw(4);
  std::vector<Floats> samples(count, Floats(channels * positions));
  for (Floats& sample : samples) {
    for (size_t i = 0; i < sample.size(); ++i)
      sample[i] = draw(random) * static_cast<float>(4 + i % channels % 3);
  }
  return samples;
}

Floats laplace_values() {
  std::mt19937 random(2);
  std::exponential_distribution<float> draw;
  Floats values(400000);
  for (float& value : values) value = draw(random);
  for (float& value : values) value -= draw(random);
  return values;
}

TEST(Trimming, GivesTheWorkedExampleOfTheClassicTool) {
  const Floats lows = {-1, -9, -0.5, -3, -2.5, -1.1, -2, -0.8, -1.5, -1.2};
  const Floats highs = {3, 3.5, 4, 4.2, 4.5, 5, 5.5, 6, 7, 30};
  std::vector<Floats> samples;
  for (size_t i = 0; i < lows.size(); ++i) samples.push_back({lows[i], highs[i]});
  const Statistics statistics = statistics_of(samples);
  EXPECT_EQ(statistics.trimmed(kGroup, 100), Range(-9, 30));
  for (const double threshold : {99.5, 95.0, 90.0})
    EXPECT_EQ(statistics.trimmed(kGroup, threshold), Range(-3, 7));
  EXPECT_EQ(statistics.trimmed(kGroup, 80), Range(-2.5, 6));
  EXPECT_EQ(statistics.trimmed(kGroup, 50), Range(-1.2, 4.5));
}

TEST(Trimming, KeepsALoneSampleAndNeverCrossesItsEnds) {
  EXPECT_EQ(statistics_of({{{-1, 2}}}).trimmed(kGroup, 99.5), Range(-1, 2));
  const std::vector<Floats> apart = {{0, 1}, {5, 6}};
  EXPECT_EQ(statistics_of(apart).trimmed(kGroup, 50), Range(0, 1));
}

TEST(Trimming, MatchesSortingEachChannelAndThenBoundsIt) {
  constexpr size_t kChannels = 7;
  const std::vector<Floats> samples = random_samples(200, kChannels, 1);
  const Statistics statistics = statistics_of(samples, kChannels);
  for (size_t dropped = 0; dropped <= 100; ++dropped) {
    Range sorted;
    for (size_t channel = 0; channel < kChannels; ++channel) {
      Floats values;
      for (const Floats& sample : samples) values.push_back(sample[channel]);
      std::ranges::sort(values);
      sorted = {std::min(sorted.low, values[dropped]),
                std::max(sorted.high, values[199 - dropped])};
    }
    const Range found = statistics.trimmed(kGroup, 100 - static_cast<double>(dropped) / 2);
    EXPECT_TRUE(found.low <= sorted.low && found.high >= sorted.high) << dropped;
    EXPECT_TRUE(dropped > TopK::kDepth || found == sorted) << dropped;
  }
}

TEST(Trimming, GoesToAnyDepthWithinABinsWidthForOneChannel) {
  std::vector<Floats> samples;
  for (int peak = 1; peak <= 1000; ++peak) samples.push_back({static_cast<float>(peak)});
  EXPECT_NEAR(statistics_of(samples).trimmed(kGroup, 70).high, 700, 700 / 32.0);
}

TEST(Statistics, MergeThroughTheirFilesIntoExactlyThoseOfTheWhole) {  // P38
  std::vector<Floats> samples = random_samples(150, 5);
  const std::string whole = to_yaml(recipe_of(statistics_of(samples, 5)));
  for (const size_t cut : {1, 33, 75}) {
    std::ranges::shuffle(samples, std::mt19937(cut));
    const auto part = [&](std::span<const Floats> some) {
      return recipe_from_yaml(to_yaml(recipe_of(statistics_of(some, 5))), "part");
    };
    Recipe merged = part(std::span(samples).first(cut));
    merge(merged, part(std::span(samples).subspan(cut)));
    EXPECT_EQ(to_yaml(merged), whole) << cut;
  }
}

TEST(Statistics, DoNotGrowWithTheSamples) {  // P34
  for (const size_t count : {40, 4000}) {
    const Statistics statistics = statistics_of(random_samples(count, 16), 16);
    // A hundred times the samples fill more of the histogram's bins, with longer counts.
    EXPECT_LT(to_yaml(recipe_of(statistics)).size(), 10000) << count;
  }
}

TEST(Histogram, GivesTheAverageOfTheClassicProfile) {
  // Four bins over [0, 8] with the counts 6, 2, 1 and 1. Our bins' centres are within 1.6%.
  const Floats values = {1, 1, 1, 1, 1, 1, 3, 3, 5, 7};
  EXPECT_NEAR(statistics_of({&values, 1}).histogram(kGroup).average(), 2.4, 0.016 * 2.4);
  EXPECT_EQ(Histogram().average(), 0);
}

TEST(Histogram, ListsItsBinsInRisingOrderWhateverOrderTheyCameIn) {
  Histogram whole;
  for (const float value : {3.0F, -0.25F, 1e30F, 0.0F, -1e-30F, 3.0F, -700.0F})
    whole.merge({{{bin_of(value), 1}}, value, value});
  std::vector<double> counts;
  for (const Histogram::Bin& bin : whole.bins()) counts.push_back(bin.count);
  EXPECT_EQ(counts, (std::vector<double>{1, 1, 1, 1, 2, 1}));
  EXPECT_TRUE(std::ranges::is_sorted(whole.bins(), {}, &Histogram::Bin::centre));
}

TEST(Schemes, GiveAUsableScaleForAnyFiniteRange) {  // P30, P32
  for (const float end : {0.0F, 1e-44F, 3.4e38F}) {
    for (const Scheme scheme : {kAsymmetric, kSymmetric, kSymmetricUInt8, kPowerOfTwo}) {
      for (const RangeMethod method : {kAuto, kMinMax, kTrimmed, kPercentile, kKl, kMse}) {
        const Range range = range_of({-end, end}, {method}, scheme);
        EXPECT_TRUE(std::isnormal(quantizer_for({range.low, range.high}, scheme).scale)) << end;
      }
    }
  }
}

TEST(Ranges, KeepAllOfAUniformTensor) {
  const Floats values = to_floats(testing::random_tensor({400000}, 1, -1, 3));
  for (const RangeMethod method : {kAuto, kMinMax, kTrimmed, kPercentile, kKl, kMse}) {
    const Range range = range_of(values, {method});
    EXPECT_NEAR(range.low, -1, 0.02) << static_cast<int>(method);
    EXPECT_NEAR(range.high, 3, 0.02) << static_cast<int>(method);
  }
}

TEST(Ranges, ByPercentileMatchSorting) {
  Floats values = laplace_values();
  std::vector<Floats> samples;
  for (auto at = values.begin(); at < values.end(); at += 8000) samples.emplace_back(at, at + 8000);
  const Statistics statistics = statistics_of(samples);
  std::ranges::sort(values);
  for (const size_t cut : {40, 400, 4000}) {
    const double threshold = 100 - static_cast<double>(cut) / 4000;
    const Range range = choose_range(statistics, kGroup, {kPercentile, threshold}, kAsymmetric);
    // Within a bin's width of up to 3%, and the chance in sampling the bulk.
    EXPECT_NEAR(range.low / values[cut], 1, 0.05) << cut;
    EXPECT_NEAR(range.high / values[values.size() - 1 - cut], 1, 0.05) << cut;
  }
}

TEST(Ranges, ByMseComeNearTheBestOfAnExhaustiveSearch) {
  Floats values = laplace_values();
  values.resize(100000);
  values[0] = 25;
  for (const Scheme scheme : {kAsymmetric, kSymmetric, kPowerOfTwo}) {
    const auto error = [&](Range range) {
      const Quantizer quantizer = quantizer_for({range.low, range.high}, scheme);
      const Range covered = representable_range(quantizer);
      double sum = 0;
      for (const float value : values) {
        const float steps =
            std::nearbyint(std::clamp(value, covered.low, covered.high) / quantizer.scale);
        sum += std::pow(value - steps * quantizer.scale, 2);
      }
      return sum;
    };
    double min_error = error({-25, 25});
    for (const float low : {-7, -9, -11, -13}) {
      for (const float high : {12, 18, 21, 23, 25})
        min_error = std::min(min_error, error({low, high}));
    }
    EXPECT_LT(error(range_of(values, {kMse}, scheme)), 1.03 * min_error);
    EXPECT_LT(error(range_of(values, {kAuto}, scheme)), 1.1 * min_error);
  }
}

TEST(Ranges, ByKlCutAThinTailAndKeepTheBulk) {
  Floats values = laplace_values();
  values[0] = 60;
  const auto expect_sound = [&](Scheme scheme) {
    const Range range = range_of(values, {kKl}, scheme);
    const auto outside = [&](float value) { return value < range.low || value > range.high; };
    EXPECT_LT(range.high, 30);
    EXPECT_LT(std::ranges::count_if(values, outside), values.size() / 1000);
  };
  expect_sound(kAsymmetric);
  expect_sound(kSymmetric);
  // The spike of zeros that a ReLU makes does not mislead it.
  for (float& value : values) value = std::max(value, 0.0F);
  expect_sound(kAsymmetric);
}

TEST(Recipe, RefusesOrReadsWhateverIsCutOrChangedInItsFile) {
  const std::string text = to_yaml(recipe_of(statistics_of(random_samples(3, 2), 2)));
  std::mt19937 random(3);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string damaged = text;
    const size_t at = random() % text.size();
    damaged[at] = "0-9e:[{\"A \n"[random() % 11];
    if (trial % 4 == 0) damaged.resize(at);
    try {
      recipe_from_yaml(damaged, "file");
    } catch (const Error& error) {
      EXPECT_TRUE(error.kind() == ErrorKind::kBadInput &&
                  std::string(error.what()).starts_with("file:"))
          << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace octavo::quant
