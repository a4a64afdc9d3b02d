#include "eval/detection/decoder_choice.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/text.h"
#include "eval/metrics/built_in.h"

namespace octavo {
namespace {

constexpr int64_t kQueries = 300;  // Of RT-DETR.

[[noreturn]] void refuse(const std::vector<Tensor>& outputs, std::string_view cause) {
  unsupported("no decoder is known to read outputs of shapes {}: {}", shapes_of(outputs), cause);
}

// Whether an anchor-free head, on strides of 8, 16 and 32, has this many rows.
bool has_a_row_per_cell(int64_t rows, const ImagePlacement& placement) {
  int64_t cells = 0;
  for (const int64_t stride : {8, 16, 32})
    cells += ceil_div(placement.input_width, stride) * ceil_div(placement.input_height, stride);
  return rows == cells;
}

std::string decoder_of_head(const std::vector<Tensor>& outputs, const Tensor& head,
                            const ImagePlacement& placement, int64_t classes) {
  const Shape& shape = head.shape();
  const int64_t extra = mask_weights(outputs);
  if (shape[2] == 6 + extra && is_end_to_end_table(head)) return "yolov10";
  const bool by_rows = shape[1] > shape[2];
  const int64_t columns = shape[by_rows ? 2 : 1] - extra;
  if (!are_fractions(head, by_rows ? 2 : 1, kBoxColumns, columns)) {
    refuse(outputs,
           "what follows the boxes is not all scores from 0 to 1; for keypoints give "
           "`decoder=yolov8-pose`, and export a raw head with its decoding");
  }
  if (!by_rows) return "yolov8";
  if (classes == columns - 5) return "yolov5";
  if (shape[1] == kQueries && are_fractions(head, 2, 0, 2)) return "rtdetr";
  if (classes == columns - kBoxColumns || has_a_row_per_cell(shape[1], placement)) {
    refuse(outputs,
           "it is not clear whether a row's fifth value is an objectness; if it is, give "
           "`decoder=yolov5`, and else `decoder=yolov8`");
  }
  return "yolov5";
}

// An SSD's scores are probabilities, and those of a DETR are logits.
std::string decoder_of_separate_boxes(const std::vector<Tensor>& outputs) {
  for (const Tensor& boxes : outputs) {
    if (!is_box_table(boxes) || boxes.size() == 0 || !are_fractions(boxes)) continue;
    const Floats first = to_floats(boxes);
    for (const Tensor& logits : outputs) {
      if (logits.rank() != 3 || logits.shape()[1] != boxes.shape()[1] || are_fractions(logits))
        continue;
      // With three classes, what look like boxes may be an SSD's scores.
      if (is_box_table(logits) && std::abs(first[0] + first[1] + first[2] + first[3] - 1) < 1e-3F)
        continue;
      if (std::string name = decoder_of_logits(logits); !name.empty()) return name;
      refuse(outputs, "its scores are raw; export the model with its own decoding");
    }
  }
  return "ssd";
}

}  // namespace

std::string shapes_of(const std::vector<Tensor>& outputs) {
  std::vector<std::string> shapes;
  for (const Tensor& output : outputs) shapes.push_back(to_string(output.shape()));
  return join(shapes, ", ");
}

bool are_fractions(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end) {
  const Tensor floats = cast(tensor, DType::kFloat32);
  const int64_t stride = strides_of(tensor.shape())[axis];
  for (int64_t start = 0; start < tensor.size() && begin < end;
       start += tensor.shape()[axis] * stride) {
    const auto values =
        floats.values<float>().subspan(start + begin * stride, (end - begin) * stride);
    if (!std::ranges::all_of(values, [](float x) { return x >= 0 && x <= 1; })) return false;
  }
  return true;
}

bool are_fractions(const Tensor& tensor) {
  return are_fractions(tensor.reshaped({tensor.size()}), 0, 0, tensor.size());
}

bool are_whole_numbers(std::span<const float> values) {
  return std::ranges::all_of(values, [](float x) { return x == std::floor(x); });
}

bool is_end_to_end_table(const Tensor& tensor) {
  if (!is_table(tensor) || tensor.shape().back() < 6) return false;
  const Floats values = to_floats(tensor);
  for (size_t i = 0; i < values.size(); i += tensor.shape().back()) {
    const float* row = &values[i];
    const bool has_corners = row[4] < 0.01F || (row[2] >= row[0] && row[3] >= row[1]);
    if (!has_corners || !(row[4] >= 0 && row[4] <= 1) ||
        std::abs(row[5] - std::round(row[5])) > 1e-6F)
      return false;
  }
  return true;
}

bool is_fastestdet_grid(const Tensor& tensor) {
  if (tensor.rank() != 4 || tensor.shape()[0] != 1 || tensor.shape()[1] <= 5) return false;
  return are_fractions(tensor, 1, 0, 1) && are_fractions(tensor, 1, 5, tensor.shape()[1]);
}

int64_t mask_weights(const std::vector<Tensor>& outputs) {
  return outputs.size() == 2 && outputs[1].rank() == 4 ? outputs[1].shape()[1] : 0;
}

bool is_batched_table(const Tensor& tensor) { return tensor.rank() == 3 && tensor.shape()[0] == 1; }

bool is_table(const Tensor& tensor) { return tensor.rank() == 2 || is_batched_table(tensor); }

bool is_detection_output(const Tensor& tensor) {
  return tensor.rank() == 4 && tensor.shape()[1] == 1 && tensor.shape()[3] == 7;
}

bool holds_detections(const Tensor& tensor) {
  if (!is_detection_output(tensor) || tensor.shape()[0] != 1) return false;
  const Floats values = to_floats(tensor);
  for (size_t i = 0; i < values.size(); i += 7) {
    if (!are_whole_numbers(std::span(values).subspan(i, 2))) return false;
  }
  return true;
}

bool is_box_table(const Tensor& tensor) {
  return is_batched_table(tensor) && tensor.shape()[2] == kBoxColumns;
}

std::string decoder_of_logits(const Tensor& logits) {
  const Floats values = to_floats(logits);
  const int64_t columns = logits.shape().back();
  int64_t first_wins = 0;
  int64_t last_wins = 0;
  for (auto row = values.begin(); row != values.end(); row += columns) {
    const auto best = std::max_element(row, row + columns);
    first_wins += best == row && *best > 0 ? 1 : 0;
    last_wins += best == row + columns - 1 && *best > 0 ? 1 : 0;
  }
  // Most queries find nothing, even in a crowded image.
  const int64_t rows = logits.size() / columns;
  return 10 * last_wins > rows && last_wins >= first_wins ? "detr"
         : 2 * first_wins > rows                          ? ""
                                                          : "rtdetr";
}

std::string choose_decoder(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                           const MetricOptions& options) {
  const Tensor& main = chosen_output(outputs, options.output);
  if (is_detection_output(main)) return "ssd";
  if (std::ranges::any_of(outputs, is_box_table)) return decoder_of_separate_boxes(outputs);
  if (is_batched_table(main)) return decoder_of_head(outputs, main, placement, options.classes);
  if (outputs.size() == 1 && is_fastestdet_grid(main)) return "fastestdet";
  refuse(outputs, "export the model with its own decoding");
}

}  // namespace octavo
