// The part of a detector's report that is about its boxes: AP by size and by class, and the
// detections that quantizing has lost and gained.
#include <algorithm>
#include <map>

#include "base/fatal_error.h"
#include "eval/detection/decoders.h"
#include "eval/metrics/average_precision.h"
#include "eval/model_labels.h"
#include "report/contents.h"
#include "report/page.h"

namespace octavo {
namespace {

constexpr double kThreshold = 0.25;  // Ultralytics' default for a prediction.
constexpr double kMinIou = 0.5;
constexpr size_t kShownImages = 6;

// Each model's detections on each sample.
struct Gathered {
  std::vector<LabelledBox> truth;
  std::vector<Detection> reference;
  std::vector<Detection> own;
};

class Gatherer : public Metric {
 public:
  Gatherer(std::vector<Gathered>& samples, const MetricOptions& scoring, bool is_reference)
      : samples_(samples), scoring_(scoring), is_reference_(is_reference) {}

  void add(const Outcome& outcome) override {
    Gathered& sample = samples_[outcome.index];
    sample.truth = outcome.truth.boxes;
    (is_reference_ ? sample.reference : sample.own) =
        decode_detections(outcome.outputs, outcome.placement, scoring_for(outcome, scoring_));
  }

  std::vector<Score> scores() const override { return {}; }

 private:
  std::vector<Gathered>& samples_;
  const MetricOptions& scoring_;
  bool is_reference_;
};

struct Changes {
  int64_t index = 0;
  std::vector<Detection> kept;
  std::vector<Detection> lost;
  std::vector<Detection> gained;
};

Changes changes_in(const Gathered& sample, int64_t index) {
  Changes changes{index};
  const auto is_confident = [](const Detection& box) { return box.score >= kThreshold; };
  std::ranges::copy_if(sample.own, std::back_inserter(changes.gained), is_confident);
  for (const Detection& box : sample.reference) {
    if (!is_confident(box)) continue;
    const auto match = std::ranges::find_if(changes.gained, [&](const Detection& other) {
      return other.label == box.label && overlap(other.box, box.box) >= kMinIou;
    });
    (match == changes.gained.end() ? changes.lost : changes.kept).push_back(box);
    if (match != changes.gained.end()) changes.gained.erase(match);
  }
  return changes;
}

std::string class_title(const Strings& names, int64_t label) {
  return label >= 0 && label < std::ssize(names) && !names[label].empty()
             ? names[label]
             : fmt::format("class {}", label);
}

// The reference's, and then the model's.
std::pair<AveragePrecision, AveragePrecision> precisions(const std::vector<Gathered>& samples,
                                                         AreaRange areas) {
  std::pair both{AveragePrecision(areas), AveragePrecision(areas)};
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    both.first.add(i, samples[i].reference, samples[i].truth);
    both.second.add(i, samples[i].own, samples[i].truth);
  }
  return both;
}

JsonText precision_row(const std::string& title, const ClassPrecision& reference,
                       const ClassPrecision& own) {
  return JsonText::object({{"title", title},
                           {"objects", reference.objects},
                           {"reference", reference.mean},
                           {"value", own.mean}});
}

std::vector<JsonText> by_size(const std::vector<Gathered>& samples) {
  std::vector<JsonText> rows;
  for (const auto& [title, areas] : {std::pair("small, under 32 × 32", AreaRange{0, 32 * 32}),
                                     std::pair("medium", AreaRange{32 * 32, 96 * 96}),
                                     std::pair("large, over 96 × 96", AreaRange{96 * 96})}) {
    const auto [reference, own] = precisions(samples, areas);
    if (const auto mean = reference.mean(); mean.objects > 0)
      rows.push_back(precision_row(title, mean, own.mean()));
  }
  return rows;
}

// The greatest loss comes first.
JsonText by_class(const std::vector<Gathered>& samples, const Strings& names) {
  const auto both = precisions(samples, {});
  const std::map<int64_t, ClassPrecision> reference = both.first.by_class();
  const std::map<int64_t, ClassPrecision> own = both.second.by_class();
  Ints labels;
  for (const auto& entry : reference) labels.push_back(entry.first);
  std::ranges::stable_sort(labels, {},
                           [&](int64_t c) { return own.at(c).mean - reference.at(c).mean; });
  return JsonText::list(labels, [&](int64_t label) {
    return precision_row(class_title(names, label), reference.at(label), own.at(label));
  });
}

JsonText image_json(const Changes& changes, const Dataset& dataset, const Strings& names,
                    bool with_pixels) {
  const auto boxes = [&](const std::vector<Detection>& detections) {
    return JsonText::list(detections, [&](const Detection& found) {
      const Box& box = found.box;
      return JsonText::object({{"title", class_title(names, found.label)},
                               {"score", found.score},
                               {"box", std::vector{box.left, box.top, box.width, box.height}}});
    });
  };
  JsonText json = JsonText::object({{"name", shareable_name(dataset.name(changes.index))},
                                    {"lost", boxes(changes.lost)},
                                    {"gained", boxes(changes.gained)}});
  if (!with_pixels) return json;
  const Tensor image = dataset.read(changes.index).inputs.at(0).tensor;
  json.set("kept", boxes(changes.kept));
  json.set("image", preview_url(image));
  json.set("size", Ints{image.shape()[1], image.shape()[0]});
  return json;
}

}  // namespace

JsonText detection_section(const Model& model, const CompiledModel& compiled,
                           const CompiledModel& reference, const Dataset& dataset,
                           const MetricOptions& scoring, const ReportOptions& options) {
  std::vector<Gathered> samples(dataset.size());
  int made = 0;  // The model's metric is made first, and then the reference's.
  const MetricFactory gatherer = [&] {
    return std::make_unique<Gatherer>(samples, scoring, made++ > 0);
  };
  try {
    evaluate(compiled, dataset,
             {std::vector{gatherer}, reference, {.progress = options.observer.progress}, scoring});
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    return {};  // The samples are tensors, or it takes --decoder to read the boxes.
  }
  const Strings names =
      model.class_names().empty() ? dataset.info().class_names : model.class_names();
  std::vector<Changes> changed;
  size_t kept = 0;
  size_t lost = 0;
  size_t gained = 0;
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const Changes changes = changes_in(samples[i], i);
    kept += changes.kept.size();
    lost += changes.lost.size();
    gained += changes.gained.size();
    if (!changes.lost.empty() || !changes.gained.empty()) changed.push_back(changes);
  }
  std::ranges::stable_sort(changed, std::greater(),
                           [](const Changes& c) { return c.lost.size() + c.gained.size(); });
  changed.resize(std::min(changed.size(), kShownImages));
  return JsonText::object({{"threshold", kThreshold},
                           {"kept", kept},
                           {"lost", lost},
                           {"gained", gained},
                           {"sizes", by_size(samples)},
                           {"classes", by_class(samples, names)},
                           {"images", JsonText::list(changed, [&](const Changes& changes) {
                              return image_json(changes, dataset, names, options.images);
                            })}});
}

}  // namespace octavo
