// The part of a detector's report that is about its boxes: average precision (AP) by size and by
// class, and the detections that quantizing has lost and gained.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/fatal_error.h"
#include "eval/detection/decoders.h"
#include "eval/metrics/average_precision.h"
#include "eval/model_labels.h"
#include "report/contents.h"
#include "report/samples/thumbnails.h"

namespace octavo {
namespace {

constexpr double kThreshold = 0.25;  // Ultralytics' default for a prediction.
constexpr double kMinIou = 0.5;
constexpr size_t kShownImages = 6;

// The labelled boxes of one sample, and the detections of the float and the quantized model.
struct SampleBoxes {
  std::vector<LabelledBox> truth;
  std::vector<Detection> reference;
  std::vector<Detection> quantized;
};

struct BoxChanges {
  int64_t index = 0;
  std::vector<Detection> kept;
  std::vector<Detection> lost;
  std::vector<Detection> gained;
};

// Matches the confident boxes of the two models greedily, by class and by overlap.
BoxChanges changes_in(const SampleBoxes& sample, int64_t index) {
  BoxChanges changes{index};
  const auto is_confident = [](const Detection& box) { return box.score >= kThreshold; };
  std::ranges::copy_if(sample.quantized, std::back_inserter(changes.gained), is_confident);
  for (const Detection& box : sample.reference) {
    if (!is_confident(box)) continue;
    const auto match = std::ranges::find_if(changes.gained, [&](const Detection& other) {
      return other.label == box.label && iou(other.box, box.box) >= kMinIou;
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

// Returns the AP of the reference, and the AP of the quantized model.
std::pair<AveragePrecision, AveragePrecision> precisions(const std::vector<SampleBoxes>& samples,
                                                         AreaRange areas) {
  std::pair both{AveragePrecision(areas), AveragePrecision(areas)};
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    both.first.add(i, samples[i].reference, samples[i].truth);
    both.second.add(i, samples[i].quantized, samples[i].truth);
  }
  return both;
}

Json precision_row(const std::string& title, const ClassPrecision& reference,
                   const ClassPrecision& quantized) {
  return {{"title", title},
          {"objects", reference.objects},
          {"reference", reference.mean},
          {"value", quantized.mean}};
}

std::vector<Json> by_size(const std::vector<SampleBoxes>& samples) {
  std::vector<Json> rows;
  for (const auto& [title, areas] : {std::pair("small, under 32 × 32", AreaRange{0, 32 * 32}),
                                     std::pair("medium", AreaRange{32 * 32, 96 * 96}),
                                     std::pair("large, over 96 × 96", AreaRange{96 * 96})}) {
    const auto [reference, quantized] = precisions(samples, areas);
    if (const auto mean = reference.mean(); mean.objects > 0)
      rows.push_back(precision_row(title, mean, quantized.mean()));
  }
  return rows;
}

// The class that loses the most AP comes first.
Json by_class(const std::vector<SampleBoxes>& samples, const Strings& names) {
  const auto both = precisions(samples, {});
  const std::map<int64_t, ClassPrecision> reference = both.first.by_class();
  const std::map<int64_t, ClassPrecision> quantized = both.second.by_class();
  Ints labels;
  for (const auto& entry : reference) labels.push_back(entry.first);
  std::ranges::stable_sort(labels, {},
                           [&](int64_t c) { return quantized.at(c).mean - reference.at(c).mean; });
  return json_array(labels, [&](int64_t label) {
    return precision_row(class_title(names, label), reference.at(label), quantized.at(label));
  });
}

Json image_json(const BoxChanges& changes, const Dataset& dataset, const Strings& names,
                bool with_pixels) {
  const auto boxes = [&](const std::vector<Detection>& detections) {
    return json_array(detections, [&](const Detection& found) -> Json {
      const Box& box = found.box;
      return {{"title", class_title(names, found.label)},
              {"score", found.score},
              {"box", std::vector{box.left, box.top, box.width, box.height}}};
    });
  };
  Json json = {{"name", shareable_name(dataset.name(changes.index))},
               {"lost", boxes(changes.lost)},
               {"gained", boxes(changes.gained)}};
  if (!with_pixels) return json;
  const Tensor image = dataset.read(changes.index).inputs.at(0).tensor;
  json["kept"] = boxes(changes.kept);
  json["image"] = preview_url(image);
  json["size"] = Ints{image.shape()[1], image.shape()[0]};
  return json;
}

}  // namespace

Json detection_section(const Model& model, const CompiledModel& compiled,
                       const CompiledModel& reference, const Dataset& dataset,
                       const MetricOptions& scoring, const ReportOptions& options) {
  std::vector<SampleBoxes> samples(dataset.size());
  const auto boxes_of = [&](const Outcome& outcome) {
    return decode_detections(outcome.outputs, outcome.placement, scoring_for(outcome, scoring));
  };
  const auto record = [&](const Outcome& after, const Outcome& before) {
    samples[after.index] = {after.truth.boxes, boxes_of(before), boxes_of(after)};
  };
  try {
    for_each_outcome(compiled, reference, *labelled_for(compiled, dataset, scoring),
                     options.observer, record);
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    return {};  // The samples are tensors, or it takes --decoder to read the boxes.
  }
  const Strings names =
      model.class_names().empty() ? dataset.info().class_names : model.class_names();
  std::vector<BoxChanges> changed;
  size_t kept = 0;
  size_t lost = 0;
  size_t gained = 0;
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const BoxChanges changes = changes_in(samples[i], i);
    kept += changes.kept.size();
    lost += changes.lost.size();
    gained += changes.gained.size();
    if (!changes.lost.empty() || !changes.gained.empty()) changed.push_back(changes);
  }
  std::ranges::stable_sort(changed, std::greater(),
                           [](const BoxChanges& c) { return c.lost.size() + c.gained.size(); });
  changed.resize(std::min(changed.size(), kShownImages));
  return {{"threshold", kThreshold},
          {"kept", kept},
          {"lost", lost},
          {"gained", gained},
          {"sizes", by_size(samples)},
          {"classes", by_class(samples, names)},
          {"images", json_array(changed, [&](const BoxChanges& changes) {
             return image_json(changes, dataset, names, options.images);
           })}};
}

}  // namespace octavo
