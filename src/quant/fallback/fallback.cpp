#include "quant/fallback/fallback.h"

#include <algorithm>
#include <queue>

namespace octavo::quant {
namespace {

// The search's samples also calibrated the model and so flatter it. It aims well above the limit.
constexpr double kAimDb = 10;
constexpr double kEnoughDb = 7;  // Once more than a few layers have fallen back.
constexpr double kMinGainDb = 3;
constexpr double kMinGainPerStepDb = 1;

// A model that passes gives up speed only for a clear gain: this much for each percent of its
// multiplications.
constexpr double kPricePerPercentDb = 0.2;

// Reconstructing the weights makes a model up to this much better than its estimate.
constexpr double kReconstructionGainDb = 8;

// Beyond a few layers and this share of the multiplications, quantizing has lost its point.
constexpr double kMaxFloatShare = 75;

// Layers [begin, end), and the margin with those alone quantized.
struct Group {
  double margin_db;
  size_t begin;
  size_t end;

  friend auto operator<=>(const Group&, const Group&) = default;
};

// Yields the layers one by one, the most sensitive first, by splitting the worst group.
class SensitivityRanking {
 public:
  explicit SensitivityRanking(const FallbackProblem& problem) : problem_(problem) {
    groups_.push({problem.margin_db, 0, problem.layers.size()});
  }

  const FallbackLayer& next() {
    while (true) {
      const Group worst = groups_.top();
      groups_.pop();
      if (worst.end - worst.begin == 1) return problem_.layers[worst.begin];
      const size_t middle = (worst.begin + worst.end) / 2;
      test(worst.begin, middle);
      test(middle, worst.end);
    }
  }

 private:
  void test(size_t begin, size_t end) {
    LayerNames others;
    for (const FallbackLayer& layer : problem_.layers) others.insert(layer.name);
    for (size_t i = begin; i < end; ++i) others.erase(problem_.layers[i].name);
    groups_.push({problem_.estimate(others), begin, end});
  }

  const FallbackProblem& problem_;
  std::priority_queue<Group, std::vector<Group>, std::greater<>> groups_;
};

}  // namespace

std::vector<std::string> choose_float_layers(const FallbackProblem& problem) {
  const size_t total = problem.layers.size();
  if (total < 2 || problem.margin_db >= kAimDb) return {};
  const size_t few = std::max<size_t>(4, total / 8);
  SensitivityRanking ranking(problem);
  std::vector<std::string> chosen;
  double share = 0;
  size_t best_count = 0;
  double best_db = problem.margin_db;
  double best_price_db = 0;
  for (size_t next_measured = 1; best_db < kAimDb;) {
    const FallbackLayer& layer = ranking.next();
    chosen.push_back(layer.name);
    share += layer.share;
    const bool is_last =
        chosen.size() + 1 == total ||
        (chosen.size() >= few && (share > kMaxFloatShare || !problem.has_collapsed));
    const LayerNames in_float(chosen.begin(), chosen.end());
    if (is_last || (chosen.size() >= next_measured &&
                    problem.estimate(in_float) + kReconstructionGainDb >= kAimDb)) {
      next_measured = chosen.size() + 1 + chosen.size() / 4;
      const double margin = problem.measure(in_float);
      const double price_db = problem.has_collapsed ? 0 : kPricePerPercentDb * share;
      if (margin - price_db > best_db - best_price_db + kMinGainPerStepDb) {
        best_db = margin;
        best_price_db = price_db;
        best_count = chosen.size();
      }
    }
    if (is_last || (chosen.size() >= few && best_db >= kEnoughDb)) break;
  }
  const bool works = best_db >= 0 && best_db - best_price_db >= problem.margin_db + kMinGainDb;
  chosen.resize(works ? best_count : 0);
  return chosen;
}

}  // namespace octavo::quant
