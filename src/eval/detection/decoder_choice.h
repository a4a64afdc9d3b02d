// Choosing a decoder from a detector's outputs alone.
#pragma once

#include <string>
#include <vector>

#include "octavo/metric.h"

namespace octavo {

// The only decoder that these shapes and values fit. Throws if there is none, or several.
std::string choose_decoder(const std::vector<Tensor>& outputs, const ImagePlacement& placement,
                           const MetricOptions& options);

// Of logits [1, queries, classes]: "detr" if the last class stands for no object, "rtdetr" if none
// does, and nothing if the first does, as in an SSD whose decoding was not exported.
std::string decoder_of_logits(const Tensor& logits);

// Whether all of the indices [begin, end) of an axis hold values from 0 to 1.
bool are_fractions(const Tensor& tensor, int64_t axis, int64_t begin, int64_t end);
bool are_fractions(const Tensor& tensor);

// Rows of corners, a score and a class, which further columns may follow.
bool is_end_to_end_table(const Tensor& tensor);

// Objectness, four raw box channels, and a softmax over the classes.
bool is_fastestdet_grid(const Tensor& tensor);

// A segmenting YOLO ends each row with a weight for each of its mask prototypes [1, n, h, w].
int64_t mask_weights(const std::vector<Tensor>& outputs);

bool is_detection_output(const Tensor& tensor);  // [1, 1, n, 7]
bool is_box_table(const Tensor& tensor);         // [1, n, 4]
std::string shapes_of(const std::vector<Tensor>& outputs);

}  // namespace octavo
