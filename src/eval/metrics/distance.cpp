// Metrics of distance: MAE and RMSE to target values, and cosine similarity to a reference model.
#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "base/dtype.h"
#include "base/shape.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

// A float sum depends on its order, and samples come in any order. So each term is kept with its
// sample's index, and they are added up by index.
using SampleTerms = std::deque<std::pair<int64_t, double>>;

double sum_by_index(const SampleTerms& terms) {
  Ints order = iota(std::ssize(terms));
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(terms[i].first, i); });
  double sum = 0;
  for (const int64_t i : order) sum += terms[i].second;
  return sum;
}

class MeanError : public Metric {
 public:
  MeanError(bool squared, int output) : squared_(squared), output_(output) {}

  void add(const Outcome& outcome) override {
    const Annotation& truth = outcome.truth;
    if (!truth.target && !truth.label) fail("{} needs target values; see `labels`", name());
    const Tensor target = truth.target ? truth.target : Tensor::scalar(*truth.label);
    const Tensor& output = chosen_output(outcome.outputs, output_);
    if (squeezed(output.shape()) != squeezed(target.shape())) {
      fail("{} needs targets shaped as the output, {}, but this one is {}", name(),
           to_string(output.shape()), to_string(target.shape()));
    }
    const std::vector<double> actual = to_doubles(output);
    const std::vector<double> expected = to_doubles(target);
    double sum = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      const double error = std::abs(actual[i] - expected[i]);
      sum += squared_ ? error * error : error;
    }
    sums_.emplace_back(outcome.index, sum);
    elements_ += output.size();
  }

  std::vector<Score> scores() const override {
    if (elements_ == 0) return {};
    const double mean = sum_by_index(sums_) / static_cast<double>(elements_);
    return {{name(), squared_ ? std::sqrt(mean) : mean}};
  }

  bool higher_is_better() const override { return false; }

 private:
  const char* name() const { return squared_ ? "rmse" : "mae"; }

  bool squared_;
  int output_;
  SampleTerms sums_;
  int64_t elements_ = 0;
};

struct Energies {
  double reference = 0;
  double output = 0;
  double noise = 0;  // Infinite if the two differ where one is not finite.

  void operator+=(const Energies& other) {
    reference += other.reference;
    output += other.output;
    noise += other.noise;
  }

  double cosine() const {
    if (noise == 0) return 1;
    if (!std::isfinite(noise) || reference == 0 || output == 0) return 0;
    const double product = (reference + output - noise) / 2;
    return std::clamp(product / (std::sqrt(reference) * std::sqrt(output)), -1.0, 1.0);
  }
};

Energies energies_of(const Tensor& output, const Tensor& reference) {
  const std::vector<double> actual = to_doubles(output);
  const std::vector<double> expected = to_doubles(reference);
  Energies sums;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    if (std::isfinite(a) && std::isfinite(e)) {
      sums += {e * e, a * a, (a - e) * (a - e)};
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      sums.noise = std::numeric_limits<double>::infinity();
    }
  }
  return sums;
}

class Cosine : public Metric {
 public:
  void add(const Outcome& outcome) override {
    const std::vector<Tensor>& reference = outcome.reference;
    if (reference.empty()) fail("cosine needs a reference model; give `reference`");
    const bool any_float =
        std::ranges::any_of(reference, [](const Tensor& t) { return is_float(t.dtype()); });
    std::optional<Energies> sample;
    for (size_t i = 0; i < std::min(reference.size(), outcome.outputs.size()); ++i) {
      if (outcome.outputs[i].size() != reference[i].size() ||
          is_float(reference[i].dtype()) != any_float)
        continue;
      if (!sample) sample.emplace();
      *sample += energies_of(outcome.outputs[i], reference[i]);
    }
    cosines_.emplace_back(outcome.index, sample ? sample->cosine() : 0);
  }

  std::vector<Score> scores() const override {
    if (cosines_.empty()) return {};
    return {{"cosine", sum_by_index(cosines_) / static_cast<double>(cosines_.size())}};
  }

 private:
  SampleTerms cosines_;
};

}  // namespace

std::unique_ptr<Metric> make_mae(const MetricOptions& options) {
  return std::make_unique<MeanError>(false, options.output);
}

std::unique_ptr<Metric> make_rmse(const MetricOptions& options) {
  return std::make_unique<MeanError>(true, options.output);
}

std::unique_ptr<Metric> make_cosine(const MetricOptions& /*options*/) {
  return std::make_unique<Cosine>();
}

}  // namespace octavo
