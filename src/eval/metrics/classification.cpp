#include "eval/metrics/classification.h"

#include <algorithm>
#include <cmath>

#include "base/decode_number.h"
#include "base/dtype.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

class TopK : public Metric {
 public:
  TopK(int64_t k, int output) : k_(k), output_(output) {}

  void add(const Outcome& outcome) override {
    if (!outcome.truth.label) fail("top{} needs a class label for each sample; see `labels`", k_);
    const int64_t label = *outcome.truth.label;
    const Tensor& output = chosen_output(outcome.outputs, output_);
    if (is_binary_score(output)) return add_binary(label, to_doubles(output)[0]);
    // A model that ends in ArgMax gives the class itself.
    const bool decided = output.size() == 1 && !is_float(output.dtype());
    const int64_t classes = class_count(output);
    if (!decided && classes == 0) {
      fail("top{} needs a score per class, but the output has shape {}; choose another metric", k_,
           to_string(output.shape()));
    }
    if (!decided) check_label(label, classes);
    if (k_ > 1 && k_ >= classes) return;
    const Ints best = decided ? to_ints(output) : top_classes(output, k_);
    hits_ += std::ranges::count(best, label);
    ++samples_;
  }

  std::vector<Score> scores() const override {
    if (samples_ == 0) return {};
    return {
        {fmt::format("top{}", k_), 100 * static_cast<double>(has_logits_ ? logit_hits_ : hits_) /
                                       static_cast<double>(samples_)}};
  }

 private:
  // The score is read as a probability if it stays within 0..1 on all samples, and else as a logit.
  void add_binary(int64_t label, double score) {
    check_label(label, 2);
    if (k_ > 1) return;
    has_logits_ = has_logits_ || score < 0 || score > 1;
    hits_ += (score > 0.5) == (label == 1) ? 1 : 0;
    logit_hits_ += (score > 0) == (label == 1) ? 1 : 0;
    ++samples_;
  }

  int64_t k_;
  int output_;
  int64_t hits_ = 0;
  int64_t logit_hits_ = 0;
  bool has_logits_ = false;
  int64_t samples_ = 0;
};

class TopClassAgreement : public Metric {
 public:
  explicit TopClassAgreement(int output) : output_(output) {}

  void add(const Outcome& outcome) override {
    if (outcome.reference.empty()) fail("agreement needs a reference model; give `reference`");
    const Tensor& output = chosen_output(outcome.outputs, output_);
    const Tensor& reference = chosen_output(outcome.reference, output_);
    const int64_t classes = class_count(output);
    applies_ = applies_ && classes > 0 && classes == class_count(reference);
    if (applies_ && top_classes(output, 1) == top_classes(reference, 1)) ++same_;
    ++samples_;
  }

  std::vector<Score> scores() const override {
    if (!applies_ || samples_ == 0) return {};
    return {{"agreement", 100 * static_cast<double>(same_) / static_cast<double>(samples_)}};
  }

 private:
  int output_;
  bool applies_ = true;
  int64_t same_ = 0;
  int64_t samples_ = 0;
};

}  // namespace

int64_t class_count(const Tensor& output) {
  const int64_t size = output.size();
  return size > 1 && std::ranges::count(output.shape(), size) == 1 ? size : 0;
}

bool is_binary_score(const Tensor& output) {
  return output.size() == 1 && is_float(output.dtype());
}

bool is_top_k(std::string_view metric) {
  return metric.size() > 3 && metric.starts_with("top") &&
         metric.find_first_not_of("0123456789", 3) == metric.npos;
}

int64_t top_k_of(std::string_view name) {
  if (!name.starts_with("top")) return 0;
  name.remove_prefix(name.starts_with("top-") ? 4 : 3);
  return decode_number<int64_t>(name).value_or(0);
}

Ints top_classes(const Tensor& output, int64_t count) {
  const std::vector<double> scores = to_doubles(output);
  Ints classes = iota(output.size());
  const auto middle = classes.begin() + std::clamp<int64_t>(count, 0, output.size());
  std::partial_sort(classes.begin(), middle, classes.end(), [&](int64_t a, int64_t b) {
    if (std::isnan(scores[a]) != std::isnan(scores[b])) return std::isnan(scores[b]);
    return scores[a] > scores[b] || (!(scores[a] < scores[b]) && a < b);
  });
  return {classes.begin(), middle};
}

std::unique_ptr<Metric> make_top_k(int64_t k, const MetricOptions& options) {
  return std::make_unique<TopK>(k, options.output);
}

std::unique_ptr<Metric> make_agreement(const MetricOptions& options) {
  return std::make_unique<TopClassAgreement>(options.output);
}

}  // namespace octavo
