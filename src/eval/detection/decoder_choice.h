// Tells from the shapes and values of a detector's outputs which decoder (decoders.h) reads them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "octavo/metric.h"

namespace octavo {

inline constexpr int64_t kBoxColumns = 4;

// Returns the one decoder that fits a model known to be a detector. Throws if none or several do.
std::string choose_decoder(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                           const MetricOptions& options);

// Guesses from logits [1, queries, classes] which class means no object, by how often it wins.
// Returns "detr" for the last, "rtdetr" for none, and "" for the first, as in a raw SSD head.
std::string decoder_of_logits(const Tensor& logits);

// Whether the elements lie from 0 to 1: those at the indices [begin, end) of an axis, or all.
bool are_fractions(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end);
bool are_fractions(const Tensor& tensor);
bool are_whole_numbers(std::span<const float> values);

// Whether each row holds corners, a score and a class, as in YOLOv10. More columns may follow.
bool is_end_to_end_table(const Tensor& tensor);

// Whether [1, c, h, w] has objectness, four raw box values, and class scores from 0 to 1.
bool is_fastestdet_grid(const Tensor& tensor);

// Returns how many mask coefficients end each row of a YOLO segmentation head: n if the second of
// two outputs holds prototypes [1, n, h, w], and else 0.
int64_t mask_weights(const std::vector<Tensor>& outputs);

bool is_batched_table(const Tensor& tensor);     // [1, n, m]
bool is_table(const Tensor& tensor);             // [1, n, m] or [n, m]
bool is_detection_output(const Tensor& tensor);  // [b, 1, n, 7], of SSD's DetectionOutput layer
bool holds_detections(const Tensor& tensor);     // [1, 1, n, 7], and columns 0 and 1 are integers
bool is_box_table(const Tensor& tensor);         // [1, n, 4]

// Returns text such as "[1,100,4], [1,100,92]", for messages.
std::string shapes_of(const std::vector<Tensor>& outputs);

}  // namespace octavo
