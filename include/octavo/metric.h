// Scoring a model's outputs: with a built-in metric, or with a class of your own.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// Where preprocessing put an image: its point (x, y) went to (x * scale_x + offset_x,
// y * scale_y + offset_y) in the model's input. The sizes are 0 for a sample that is no image.
struct ImagePlacement {
  int64_t image_width = 0;
  int64_t image_height = 0;
  int64_t input_width = 0;
  int64_t input_height = 0;
  double scale_x = 1;
  double scale_y = 1;
  double offset_x = 0;
  double offset_y = 0;
};

// The results of one sample. Outputs are in the model's order, and hold that sample alone.
struct Outcome {
  int64_t index = 0;  // The sample's position in the dataset.
  std::vector<Tensor> outputs;
  std::vector<Tensor> reference;  // The reference model's outputs, if there is one.
  Annotation truth;
  ImagePlacement placement;

  // From the model's metadata: the name of the decoder that reads boxes from its outputs, and the
  // number of its class names.
  std::string decoder;
  int64_t named_classes = 0;
};

struct Score {
  std::string name;
  double value = 0;
};

class Metric {
 public:
  virtual ~Metric() = default;

  // Called once per sample, in any order and from any thread, but never twice at once.
  virtual void add(const Outcome& outcome) = 0;

  // The first score is the main one.
  virtual std::vector<Score> scores() const = 0;

  virtual bool higher_is_better() const { return true; }
};

struct MetricOptions {
  int output = 0;  // The output that is scored, by metrics that take only one.

  // For "map": how to read boxes from the outputs (see docs/reference/data.md). If it is empty, the
  // model's metadata decides, or else the outputs must fit exactly one decoder.
  std::string decoder;
  double score_threshold = 0.001;  // For "map": boxes with a lower score are dropped.
  double nms_threshold = 0.6;      // For "map": the IoU threshold of non-maximum suppression.

  // For "miou": mask pixels that do not count. For a float output with one channel, 255 is
  // foreground and always counts.
  int64_t ignore_label = 255;

  // For "map": the number of classes, which helps to choose the decoder, and tells a box's class
  // scores from any keypoints after them. 0 means the number of the model's class names.
  int64_t classes = 0;
};

// A built-in metric, whose scores do not depend on the order of the samples.
//
//   name              needs        scores
//   top1, top5, ...   classes      the same name, in percent
//   map               boxes        map, map50, map75, in percent, as COCO defines them
//   miou              masks        miou, pixel_accuracy, in percent
//   mae, rmse         values       the same name
//   agreement         a reference  agreement: the percentage with the same top class
//   cosine            a reference  cosine: the mean over samples, of all outputs together
//   sqnr              a reference  sqnr_db: the lowest of any output, or of any slice judged apart
//
// add() throws if a sample lacks what the metric needs, or its labels do not fit the output. There
// is no score for agreement unless the output is one vector of class scores, nor for top5 on 5
// classes or fewer.
std::unique_ptr<Metric> make_metric(const std::string& name, const MetricOptions& options = {});

// The names of the metrics that suit a dataset's labels.
std::vector<std::string> default_metrics(LabelKind labels);

}  // namespace octavo
