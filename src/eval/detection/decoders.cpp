#include "eval/detection/decoders.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/text.h"
#include "eval/detection/decoder_choice.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

struct DecoderInput {
  const std::vector<Tensor>& outputs;
  const Tensor& main;
  const ImagePlacement& placement;
  double threshold;
  int64_t classes;
};

// A matrix with a row per box, stored by rows or by columns.
class Table {
 public:
  Table(const Tensor& tensor, int64_t columns, bool by_columns = false)
      : values_(to_floats(tensor)),
        rows_(tensor.size() / columns),
        row_stride_(by_columns ? 1 : columns),
        column_stride_(by_columns ? rows_ : 1) {}

  int64_t rows() const { return rows_; }
  float at(int64_t row, int64_t column) const {
    return values_[row * row_stride_ + column * column_stride_];
  }

  // Returns the argmax of the columns [first, first + count), relative to `first`.
  int64_t best_column(int64_t row, int64_t first, int64_t count) const {
    int64_t best = 0;
    for (int64_t c = 1; c < count; ++c) {
      if (at(row, first + c) > at(row, first + best)) best = c;
    }
    return best;
  }

 private:
  Floats values_;
  int64_t rows_;
  int64_t row_stride_;
  int64_t column_stride_;
};

Box from_centre(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, width, height};
}

Box from_corners(double left, double top, double right, double bottom) {
  return {left, top, right - left, bottom - top};
}

Box centre_at(const Table& table, int64_t row) {
  return from_centre(table.at(row, 0), table.at(row, 1), table.at(row, 2), table.at(row, 3));
}

Box corners_at(const Table& table, int64_t row, int64_t column) {
  return from_corners(table.at(row, column), table.at(row, column + 1), table.at(row, column + 2),
                      table.at(row, column + 3));
}

int64_t to_label(float value) { return std::abs(value) < 1e9F ? std::lround(value) : -1; }

// Exporters give boxes either in the input's pixels or in fractions of it; most widths over 2 mean
// pixels. The empty rows with which some exporters pad their table do not count.
void to_fractions(Candidates& found, const Table& boxes, const ImagePlacement& placement) {
  int64_t in_pixels = 0;
  int64_t used = 0;
  for (int64_t i = 0; i < boxes.rows(); ++i) {
    in_pixels += boxes.at(i, 2) > 2 ? 1 : 0;
    used += boxes.at(i, 2) > 0.01F ? 1 : 0;
  }
  if (2 * in_pixels <= used) return;
  const auto width = static_cast<double>(placement.input_width);
  const auto height = static_cast<double>(placement.input_height);
  for (Detection& detection : found.detections) {
    const Box& box = detection.box;
    detection.box = {box.left / width, box.top / height, box.width / width, box.height / height};
  }
}

void require(bool fits, const DecoderInput& input, std::string_view layout) {
  if (!fits) fail("it takes {}, but the outputs are {}", layout, shapes_of(input.outputs));
}

enum class YoloHead : uint8_t { kV5, kV8, kPose };

// Each box has a centre, a size, for v5 an objectness, and a score per class. From v8 on, each box
// is a column, unless the export has transposed the table.
Candidates decode_yolo(const DecoderInput& input, YoloHead head) {
  const bool v5 = head == YoloHead::kV5;
  const int64_t first_class = v5 ? 5 : 4;
  const Shape shape = is_batched_table(input.main) ? input.main.shape() : Shape(3);
  const bool by_columns = !v5 && (shape[1] <= shape[2] || shape[2] <= first_class);
  const int64_t columns = shape[by_columns ? 1 : 2];
  Candidates found{.classes = columns - first_class - mask_weights(input.outputs)};
  if (head == YoloHead::kPose)
    found.classes = std::min(found.classes, std::max<int64_t>(input.classes, 1));
  require(found.classes > 0, input, v5 ? "[1, boxes, 5 + classes]" : "[1, 4 + classes, boxes]");
  const Table table(input.main, columns, by_columns);
  for (int64_t i = 0; i < table.rows(); ++i) {
    const float objectness = v5 ? table.at(i, 4) : 1;
    for (int64_t c = 0; c < found.classes && objectness > input.threshold; ++c) {
      const float score = objectness * table.at(i, first_class + c);
      if (!(score > input.threshold)) continue;
      found.detections.push_back({centre_at(table, i), c, score});
    }
  }
  to_fractions(found, table, input.placement);
  return found;
}

// Rows of corners, score and class, which mask weights or keypoints may follow.
Candidates decode_yolov10(const DecoderInput& input) {
  require(is_batched_table(input.main) && input.main.shape()[2] >= 6, input, "[1, boxes, 6]");
  const Table table(input.main, input.main.shape()[2]);
  Candidates found{.suppressed = true};
  for (int64_t i = 0; i < table.rows(); ++i) {
    if (!(table.at(i, 4) > input.threshold)) continue;
    found.detections.push_back({corners_at(table, i, 0), to_label(table.at(i, 5)), table.at(i, 4)});
  }
  to_fractions(found, table, input.placement);
  return found;
}

// Per grid cell: objectness, raw offsets and sizes, and a score per class.
Candidates decode_fastestdet(const DecoderInput& input) {
  const Shape& shape = input.main.shape();
  require(shape.size() == 4 && shape[0] == 1 && shape[1] > 5, input,
          "[1, 5 + classes, rows, columns]");
  const Table table(input.main, shape[1], true);
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto centre = [](int64_t cell, double offset, int64_t cells) {
    return (static_cast<double>(cell) + std::tanh(offset)) / static_cast<double>(cells);
  };
  Candidates found{.classes = shape[1] - 5};
  for (int64_t i = 0; i < table.rows(); ++i) {
    const int64_t best = table.best_column(i, 5, found.classes);
    const float score = std::pow(table.at(i, 0), 0.6F) * std::pow(table.at(i, 5 + best), 0.4F);
    if (!(score > input.threshold)) continue;
    const Box box = from_centre(centre(i % shape[3], table.at(i, 1), shape[3]),
                                centre(i / shape[3], table.at(i, 2), shape[2]),
                                sigmoid(table.at(i, 3)), sigmoid(table.at(i, 4)));
    found.detections.push_back({box, best, score});
  }
  return found;
}

// Corners [1, n, 4] and scores [1, n, 1 + classes], of which the first is the background.
Candidates decode_ssd_scores(const DecoderInput& input, const Tensor& corners,
                             const Tensor& scores) {
  Candidates found{.classes = scores.shape()[2] - 1};
  const Table boxes(corners, 4);
  const Table table(scores, found.classes + 1);
  int64_t inverted = 0;
  for (int64_t i = 0; i < boxes.rows(); ++i) {
    const Box box = corners_at(boxes, i, 0);
    inverted += box.width < 0 || box.height < 0 ? 1 : 0;
    for (int64_t c = 0; c < found.classes; ++c) {
      const float score = table.at(i, c + 1);
      if (score > input.threshold) found.detections.push_back({box, c, score});
    }
  }
  if (4 * inverted > boxes.rows()) {
    fail("the boxes are not corners, but perhaps offsets from priors; export the model's decoding");
  }
  to_fractions(found, boxes, input.placement);
  return found;
}

// Caffe's and OpenVINO's rows of image, class (0 is the background), score and corners.
Candidates decode_detection_output(const DecoderInput& input) {
  const Table table(input.main, 7);
  Candidates found{.suppressed = true};
  for (int64_t i = 0; i < table.rows() && table.at(i, 0) >= 0; ++i) {
    if (!(table.at(i, 2) > input.threshold)) continue;
    found.detections.push_back(
        {corners_at(table, i, 3), to_label(table.at(i, 1)) - 1, table.at(i, 2)});
  }
  return found;
}

// TensorFlow's boxes (top first), classes, scores and count. Their order varies by version.
Candidates decode_postprocessed(const DecoderInput& input, const Tensor& corners) {
  const Table boxes(corners, 4);
  std::vector<Floats> lists;
  int64_t count = boxes.rows();
  for (const Tensor& output : input.outputs) {
    if (output.shape() == Shape{1, boxes.rows()}) {
      lists.push_back(to_floats(output));
    } else if (output.size() == 1) {
      count = std::min(count, to_ints(output)[0]);
    }
  }
  require(lists.size() == 2, input, "boxes [1, n, 4], classes [1, n], scores [1, n] and a count");
  if (!are_whole_numbers(lists[0])) std::swap(lists[0], lists[1]);
  Candidates found{.suppressed = true};
  for (int64_t i = 0; i < count; ++i) {
    const Box box = from_corners(boxes.at(i, 1), boxes.at(i, 0), boxes.at(i, 3), boxes.at(i, 2));
    const float score = lists[1][i];
    if (score > input.threshold) found.detections.push_back({box, to_label(lists[0][i]), score});
  }
  return found;
}

Candidates decode_ssd(const DecoderInput& input) {
  if (is_detection_output(input.main)) return decode_detection_output(input);
  const std::vector<Tensor>& outputs = input.outputs;
  const auto boxes = std::ranges::find_if(outputs, is_box_table);
  constexpr std::string_view kLayout = "boxes [1, n, 4] and scores [1, n, 1 + classes]";
  require(boxes != outputs.end(), input, kLayout);
  if (outputs.size() != 2) return decode_postprocessed(input, *boxes);
  const Tensor& scores = outputs[boxes == outputs.begin() ? 1 : 0];
  require(
      is_batched_table(scores) && scores.shape()[1] == boxes->shape()[1] && scores.shape()[2] > 1,
      input, kLayout);
  // With three classes both outputs have four columns; the scores are those that add up to one.
  if (const Table first(*boxes, 4); is_box_table(scores) && first.rows() > 0) {
    const float sum = first.at(0, 0) + first.at(0, 1) + first.at(0, 2) + first.at(0, 3);
    if (std::abs(sum - 1) < 0.02F) return decode_ssd_scores(input, scores, *boxes);
  }
  return decode_ssd_scores(input, *boxes, scores);
}

// Logits [1, n, classes], and boxes [1, n, 4] as centres and sizes in fractions of the input.
std::pair<const Tensor*, const Tensor*> logits_and_boxes(const DecoderInput& input) {
  const std::vector<Tensor>& outputs = input.outputs;
  const auto boxes = std::ranges::find_if(
      outputs, [](const Tensor& output) { return is_box_table(output) && are_fractions(output); });
  const auto logits = std::ranges::find_if(outputs, [&](const Tensor& output) {
    return boxes != outputs.end() && &output != &*boxes && is_batched_table(output) &&
           output.shape()[1] == boxes->shape()[1] && output.shape()[2] > 0;
  });
  require(logits != outputs.end(), input,
          "logits [1, n, classes] and boxes [1, n, 4] in fractions");
  return {&*logits, &*boxes};
}

// The last class stands for no object. Each query gives at most one box.
Candidates decode_detr(const DecoderInput& input) {
  const auto [logits, boxes] = logits_and_boxes(input);
  Candidates found{.classes = logits->shape()[2] - 1, .suppressed = true, .is_clipped = false};
  const Table centres(*boxes, 4);
  const Table table(*logits, found.classes + 1);
  for (int64_t i = 0; i < table.rows(); ++i) {
    const int64_t best = table.best_column(i, 0, found.classes);
    float sum = 0;
    for (int64_t c = 0; c <= found.classes; ++c)
      sum += std::exp(table.at(i, c) - table.at(i, best));
    if (!(1 / sum > input.threshold)) continue;
    found.detections.push_back({centre_at(centres, i), best, 1 / sum});
  }
  return found;
}

// Ultralytics gives one table [1, n, 4 + classes] with scores, and takes each query's best class.
// Hugging Face gives separate logits and boxes, and takes the best pairs of a query and a class.
Candidates decode_rtdetr(const DecoderInput& input) {
  Candidates found{.suppressed = true, .is_clipped = false};
  if (input.outputs.size() == 1) {
    require(is_batched_table(input.main) && input.main.shape()[2] > 4, input,
            "[1, n, 4 + classes]");
    found.classes = input.main.shape()[2] - 4;
    const Table table(input.main, found.classes + 4);
    for (int64_t i = 0; i < table.rows(); ++i) {
      const int64_t best = table.best_column(i, 4, found.classes);
      const float score = table.at(i, 4 + best);
      if (score > input.threshold) found.detections.push_back({centre_at(table, i), best, score});
    }
    to_fractions(found, table, input.placement);
    return found;
  }
  const auto [logits, boxes] = logits_and_boxes(input);
  found.classes = logits->shape()[2];
  const Table centres(*boxes, 4);
  const Table table(*logits, found.classes);
  for (int64_t i = 0; i < table.rows(); ++i) {
    for (int64_t c = 0; c < found.classes; ++c) {
      const float score = 1 / (1 + std::exp(-table.at(i, c)));
      if (score > input.threshold) found.detections.push_back({centre_at(centres, i), c, score});
    }
  }
  return found;
}

struct Decoder {
  const char* name;
  Candidates (*decode)(const DecoderInput& input);
};

constexpr Decoder kDecoders[] = {
    {"yolov5", [](const DecoderInput& input) { return decode_yolo(input, YoloHead::kV5); }},
    {"yolov8", [](const DecoderInput& input) { return decode_yolo(input, YoloHead::kV8); }},
    {"yolov8-pose", [](const DecoderInput& input) { return decode_yolo(input, YoloHead::kPose); }},
    {"yolov10", decode_yolov10},
    {"fastestdet", decode_fastestdet},
    {"ssd", decode_ssd},
    {"detr", decode_detr},
    {"rtdetr", decode_rtdetr}};

const Decoder& decoder_named(const std::string& name) {
  if (name == "obb") unsupported("no decoder reads oriented boxes; give `labels=none`");
  std::vector<std::string> names;
  for (const Decoder& decoder : kDecoders) {
    if (name == decoder.name) return decoder;
    names.emplace_back(decoder.name);
  }
  fail("the decoder '{}' is not one of {}{}", name, join(names, ", "), suggestion(name, names));
}

}  // namespace

void check_decoder_name(const std::string& name) {
  if (!name.empty()) decoder_named(name);
}

MetricOptions scoring_for(const Outcome& outcome, MetricOptions options) {
  if (options.decoder.empty()) options.decoder = outcome.decoder;
  if (options.classes == 0) options.classes = outcome.named_classes;
  return options;
}

std::string decoder_for(const Outcome& outcome, const MetricOptions& options) {
  const MetricOptions known = scoring_for(outcome, options);
  if (!known.decoder.empty()) return known.decoder;
  try {
    return choose_decoder(outcome.outputs, outcome.placement, known);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return {};
  }
}

Candidates decode_candidates(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                             const MetricOptions& options) {
  const DecoderInput input{outputs, chosen_output(outputs, options.output), placement,
                           options.score_threshold, options.classes};
  const std::string name =
      options.decoder.empty() ? choose_decoder(outputs, placement, options) : options.decoder;
  const Decoder& decoder = decoder_named(name);
  return at_place("decoder '" + name + "'", [&] { return decoder.decode(input); });
}

}  // namespace octavo
