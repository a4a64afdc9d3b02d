#include "eval/comparison/box_agreement.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided_copy.h"
#include "eval/detection/decoder_choice.h"
#include "eval/detection/decoders.h"

namespace octavo {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double kConfidentScore = 0.3;
constexpr double kScoreTolerance = 0.2;
constexpr double kMinIou = 0.7;

Tensor channels_of(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end) {
  Shape shape = tensor.shape();
  const Ints strides = strides_of(shape);
  if (end - begin == shape[axis]) return tensor;
  shape[axis] = end - begin;
  return gather_strided(tensor, shape, strides, begin * strides[axis]);
}

// Detectors that give a varying number of boxes often have no batch axis.
Tensor with_batch_axis(const Tensor& tensor) {
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), 1);
  return tensor.reshaped(shape);
}

// Boxes [1, n, 4], with scores [1, n, classes] or with a class and a score for each.
std::optional<DetectorLayout> separate_boxes(const Tensors& outputs, const ComparisonHints& hints,
                                             bool known_detector) {
  const auto boxes = std::ranges::find_if(
      outputs, [](const Tensor& t) { return is_table(t) && t.shape().back() == kBoxColumns; });
  if (boxes == outputs.end()) return std::nullopt;
  const Shape rows(boxes->shape().begin(), boxes->shape().end() - 1);
  DetectorLayout lists{"ssd", {boxes - outputs.begin()}};
  Ints counts;
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    const Tensor& other = outputs[i];
    if (other.shape() == rows) {
      lists.outputs.push_back(i);
    } else if (other.size() == 1) {
      counts.push_back(i);
    } else if (&other != &*boxes && other.rank() == 3 && boxes->rank() == 3 &&
               other.shape()[1] == rows.back() && other.shape()[2] > 1) {
      const Ints both = {lists.outputs[0], i};
      if (are_fractions(other)) return DetectorLayout{"ssd", both};
      if (const std::string name = decoder_of_logits(other); !name.empty() && are_fractions(*boxes))
        return DetectorLayout{hints.stated_decoder.ends_with("detr") ? hints.stated_decoder : name,
                              both};
    }
  }
  if (lists.outputs.size() != 3) return std::nullopt;
  const auto is_whole = [&](int64_t i) { return are_whole_numbers(to_floats(outputs[i])); };
  if (!known_detector && !is_whole(lists.outputs[1]) && !is_whole(lists.outputs[2]))
    return std::nullopt;
  if (counts.size() == 1) lists.outputs.push_back(counts[0]);
  return lists;
}

std::optional<DetectorLayout> yolo_head(const Tensors& outputs, const ComparisonHints& hints,
                                        bool known_detector) {
  const Tensor& head = outputs[0];
  if (!is_batched_table(head)) return std::nullopt;
  const int64_t axis = head.shape()[1] > head.shape()[2] ? 2 : 1;
  const int64_t first_class = axis == 2 ? 5 : 4;
  int64_t channels = head.shape()[axis] - mask_weights(outputs);
  if (hints.class_names > 0) channels = std::min(channels, first_class + hints.class_names);
  if (channels <= first_class || !are_fractions(head, axis, kBoxColumns, channels))
    return std::nullopt;
  // Boxes in fractions of the image look like scores, unless the graph joins them to the rest.
  const bool joined = !hints.outputs.empty() && hints.outputs[0].concat_ends.contains(axis) &&
                      std::ranges::count(hints.outputs[0].concat_ends.at(axis), kBoxColumns) > 0;
  const Floats sizes = to_floats(channels_of(head, axis, 2, kBoxColumns));
  const bool in_pixels =
      !sizes.empty() && std::ranges::min(sizes) >= 0 && std::ranges::max(sizes) > 2;
  if (!known_detector && !joined && !in_pixels) return std::nullopt;
  return DetectorLayout{axis == 2 ? "yolov5" : "yolov8", {0}, axis, channels};
}

Candidates candidates_of(const Tensors& outputs, const DetectorLayout& layout) {
  Tensors read = permuted(outputs, layout.outputs);
  if (layout.channels > 0) {
    if (read[0].rank() != 3 || read[0].shape()[layout.axis] < layout.channels)
      fail("the output is too small for its boxes and classes");
    read[0] = channels_of(read[0], layout.axis, 0, layout.channels);
  }
  if (read[0].rank() == 2) std::ranges::transform(read, read.begin(), with_batch_axis);
  // IoU does not depend on the units of the boxes, so the input's size need not be known.
  return decode_candidates(
      read, {.input_width = 1, .input_height = 1},
      {.decoder = layout.decoder, .score_threshold = kConfidentScore - kScoreTolerance});
}

void count_matches(Candidates own, const Candidates& others, double nms_threshold,
                   Agreement& counts) {
  std::erase_if(own.detections, [](const Detection& box) { return box.score < kConfidentScore; });
  for (const Detection& box : best_detections(std::move(own), nms_threshold)) {
    ++counts.decisions;
    counts.same += std::ranges::any_of(others.detections, [&](const Detection& other) {
      const bool same_box = other.box.left == box.box.left && other.box.top == box.box.top &&
                            other.box.width == box.box.width && other.box.height == box.box.height;
      return other.label == box.label && std::abs(other.score - box.score) <= kScoreTolerance &&
             (same_box || iou(box.box, other.box) >= kMinIou);
    });
  }
}

// Returns the layout that the hints name, or else one that an image model's outputs fit. Unlike
// choose_decoder(), it is asked about every model, so it needs evidence of boxes and never throws.
std::optional<DetectorLayout> recognize_detector(const Tensors& outputs,
                                                 const ComparisonHints& hints) {
  const std::string& named = hints.scoring.decoder;
  const bool known_detector =
      !named.empty() || !hints.stated_decoder.empty() || hints.labels == LabelKind::kBoxes;
  if (outputs.empty() || (!known_detector && !hints.takes_images)) return std::nullopt;
  std::optional<DetectorLayout> layout;
  if (holds_detections(outputs[0])) layout = {"ssd", {0}};
  if (!layout) layout = separate_boxes(outputs, hints, known_detector);
  const Tensor& head = outputs[0];
  if (!layout && is_end_to_end_table(head) &&
      (head.shape().back() == 6 || hints.stated_decoder == "yolov10"))
    layout = {"yolov10", {0}};
  if (!layout && hints.stated_decoder == "rtdetr") layout = {"rtdetr", {0}};
  if (!layout && is_fastestdet_grid(head) && !are_fractions(head, 1, 1, 5))
    layout = {"fastestdet", {0}};
  if (!layout) layout = yolo_head(outputs, hints, known_detector);
  if (named.empty() || (layout && named.starts_with(layout->decoder) && hints.scoring.output == 0))
    return layout;
  if (named == "ssd" || named.ends_with("detr"))
    return DetectorLayout{named, iota(std::ssize(outputs))};
  return DetectorLayout{named, {hints.scoring.output}};
}

}  // namespace

void BoxAgreement::add(const Tensors& outputs, const Tensors& reference,
                       const ComparisonHints& hints) {
  if (!is_detector_) return;
  const std::optional<DetectorLayout> layout = recognize_detector(reference, hints);
  is_detector_ = layout && layout == layout_.value_or(*layout);
  if (!is_detector_) return;
  layout_ = layout;
  const auto decode = [&](const Tensors& tensors) -> std::optional<Candidates> {
    try {
      return candidates_of(tensors, *layout);
    } catch (const Error& error) {
      const bool asked_for = &tensors == &reference && !hints.scoring.decoder.empty();
      if (asked_for || error.kind() == ErrorKind::kInternal) throw;
      return std::nullopt;
    }
  };
  // If the decoder rejects the reference's outputs, the reference is no such detector. If it
  // rejects the model's, the model has found nothing.
  const std::optional<Candidates> expected = decode(reference);
  is_detector_ = expected.has_value();
  if (!is_detector_) return;
  is_suppressed_ = expected->suppressed;
  const Candidates found = decode(outputs).value_or(Candidates());
  count_matches(*expected, found, hints.scoring.nms_threshold, counts_);
  count_matches(found, *expected, hints.scoring.nms_threshold, counts_);
}

}  // namespace octavo
