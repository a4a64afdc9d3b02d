#include "eval/check/findings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"

namespace octavo {
namespace {

constexpr size_t kMaxOfAKind = 3;

constexpr const char* kPreprocess =
    "Preprocess the input as it was for calibration: see `mean`, `scale` and `preset`.";
constexpr const char* kKeepInFloat =
    "Keep it in float with `ignore_layer_names`, or let 'octavo tune' choose what to keep.";

std::string listed(const Ints& channels) {
  constexpr size_t kMax = 6;
  std::vector<std::string> words;
  for (const int64_t channel : std::span(channels).first(std::min(channels.size(), kMax))) {
    words.push_back(std::to_string(channel));
  }
  if (channels.size() > kMax) words.push_back(fmt::format("{} more", channels.size() - kMax));
  if (words.size() == 1) return fmt::format("Channel {} is", words[0]);
  const std::string last = words.back();
  words.pop_back();
  return fmt::format("Channels {} and {} are", join(words, ", "), last);
}

Finding clipping_of(const LayerCheck& layer) {
  const TensorRange& range = *std::ranges::max_element(layer.ranges, {}, &TensorRange::clipped);
  return {fmt::format("{:.3g}% of '{}' is clipped: its values run from {:.3g} to {:.3g}, but its "
                      "range from {:.3g} to {:.3g}.",
                      range.clipped, range.tensor, range.min, range.max, range.low, range.high),
          layer.inputs.empty() && layer.nodes.empty()
              ? kPreprocess
              : "Calibrate on samples that are like this input, or widen the range in a recipe."};
}

const TensorRange* mostly_empty_range(const LayerCheck& layer) {
  constexpr double kMinUse = 0.1;
  const auto found = std::ranges::find_if(layer.ranges, [](const TensorRange& range) {
    return range.max - range.min < kMinUse * (range.high - range.low);
  });
  return found == layer.ranges.end() ? nullptr : &*found;
}

bool overflows(const TensorRange& range) {
  return std::max(range.max - range.high, range.low - range.min) > (range.high - range.low) / 2;
}

// The likeliest cause of a layer's own error.
Finding cause_of(const LayerCheck& layer) {
  if (!std::isfinite(layer.own_error)) {
    return {"It gives a NaN or an infinity, or values where the reference has only zeros.",
            "Check its weights and scales, and the input."};
  }
  if (layer.wrong_factor && layer.wrong_channels.empty() &&
      layer.clipped < kNotableClippedPercent) {
    return {
        fmt::format("Its values are about {:.3g} times what they should be.", *layer.wrong_factor),
        "Check the scales of its weights and of its output, or quantize the model again."};
  }
  if (!layer.wrong_channels.empty()) {
    return {listed(layer.wrong_channels) + " far worse than the rest.",
            "Check the order and the scales of the weights for those channels. If they are right, "
            "keep the layer in float with `ignore_layer_names`."};
  }
  if (layer.clipped >= kNotableClippedPercent || std::ranges::any_of(layer.ranges, overflows)) {
    Finding finding = clipping_of(layer);
    if (layer.wrong_factor > 1) {
      finding.text += fmt::format(" They are about {:.3g} times too large.", *layer.wrong_factor);
      finding.remedy = "Check the scales of its weights, or quantize the model again.";
    }
    return finding;
  }
  if (const TensorRange* range = mostly_empty_range(layer)) {
    return {fmt::format("'{}' has few steps: its values run from {:.3g} to {:.3g}, but its range "
                        "from {:.3g} to {:.3g}.",
                        range->tensor, range->min, range->max, range->low, range->high),
            "Look for outliers among the calibration samples, or narrow the range in a recipe."};
  }
  if (layer.ranges.empty())
    return {"", "Check its weights and attributes against the reference's."};
  return {"", kKeepInFloat};
}

Finding divergence_of(const LayerCheck& layer, bool first, bool against_interpreter) {
  Finding finding = against_interpreter ? Finding{.remedy =
                                                      "This is a fault in Octavo's engine; please "
                                                      "report it. Another `isa` may avoid it."}
                                        : cause_of(layer);
  finding.text =
      fmt::format("'{}' ({}) {}: given the right inputs, it is off by {:.1f}%.{}{}", layer.name,
                  layer.op, first ? "is the first layer that diverges" : "diverges too",
                  layer.own_error, finding.text.empty() ? "" : " ", finding.text);
  return finding;
}

// The finding for layers of which none diverges.
Finding largest_errors(const std::vector<LayerCheck>& layers) {
  Ints worst = iota(std::ssize(layers));
  std::ranges::stable_sort(worst, std::greater(), [&](int64_t i) { return layers[i].own_error; });
  worst.resize(std::min(worst.size(), kMaxOfAKind));
  std::vector<std::string> parts;
  for (const int64_t i : worst) {
    parts.push_back(fmt::format("'{}' ({:.1f}%)", layers[i].name, layers[i].own_error));
  }
  return {fmt::format("No layer diverges. The most error arises in {}.", join(parts, ", ")),
          "For more accuracy, keep those or their readers in float with `ignore_layer_names`, or "
          "let 'octavo tune' choose.",
          worst.at(0)};
}

}  // namespace

std::vector<Finding> layer_findings(const std::vector<LayerCheck>& layers,
                                    bool against_interpreter) {
  std::vector<Finding> findings;
  for (int64_t i = 0; i < std::ssize(layers) && findings.size() < kMaxOfAKind; ++i) {
    if (!layers[i].diverges) continue;
    findings.push_back(divergence_of(layers[i], findings.empty(), against_interpreter));
    findings.back().layer = i;
  }
  if (findings.empty() && !against_interpreter) findings.push_back(largest_errors(layers));
  // Behind a layer that diverges, clipping is only a consequence.
  const size_t max_findings = findings.size() + kMaxOfAKind;
  for (int64_t i = 0;
       i < std::ssize(layers) && !layers[i].diverges && findings.size() < max_findings; ++i) {
    if (layers[i].clipped < kNotableClippedPercent) continue;
    findings.push_back(clipping_of(layers[i]));
    findings.back().layer = i;
  }
  return findings;
}

void add_clipped_input(double percent, std::vector<Finding>& findings) {
  if (percent < kNotableClippedPercent) return;
  if (std::ranges::count(findings, std::string(kPreprocess), &Finding::remedy) > 0) return;
  findings.insert(findings.begin(), {fmt::format("{:.1f}% of the input is clipped: it lies outside "
                                                 "the range that the model was calibrated for.",
                                                 percent),
                                     kPreprocess});
}

}  // namespace octavo
