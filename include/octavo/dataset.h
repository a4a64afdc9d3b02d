// Samples for calibration and evaluation: from files, or from a class of your own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "octavo/export.h"
#include "octavo/progress.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// The data for one input of a model.
struct SampleInput {
  enum class Kind {
    kTensor,  // Shaped as the model takes it, with or without the batch axis.
    kImage,   // uint8 [height, width, 1 or 3], grey or RGB. Preprocessing applies.
    kValues,  // Numbers in any shape, which are reshaped to the input's.
    kBytes,   // Raw bytes as uint8, which are reinterpreted in the input's type and shape.
  };

  Tensor tensor;
  Kind kind = Kind::kTensor;
  std::string name;  // The model's input. Inputs without names are taken in order.
};

// A rectangle in the pixels of an image as it was before preprocessing.
struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
};

struct LabelledBox {
  Box box;
  int64_t label = 0;
  bool crowd = false;  // A region of many objects, where detections are neither right nor wrong.
};

// The ground truth of a sample. Which member is set depends on the dataset's LabelKind.
struct Annotation {
  std::optional<int64_t> label;
  std::vector<LabelledBox> boxes;
  Tensor target;  // A mask [height, width] of class numbers, or the values to be predicted.
};

enum class LabelKind { kNone, kClass, kBoxes, kMask, kValues };

struct Sample {
  std::vector<SampleInput> inputs;
  Annotation truth;
};

struct DatasetInfo {
  // The name of each label, if known. Evaluation matches these names to the model's by the rule in
  // docs/reference/data.md. A class that no sample has may have an empty name.
  std::vector<std::string> class_names;
  // True if Octavo, not the data, numbered the classes: in the order of their names or COCO ids.
  bool numbered_by_order = false;

  // The number of leading samples that come from a training split. If other samples follow,
  // quantize() and tune() calibrate on training samples only, and compare the float and quantized
  // models on the others.
  int64_t training_samples = 0;
};

// A source of samples. Its functions are called from several threads at once, in any order, and
// more than once for each index.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;

  // Errors name the sample's file.
  virtual Sample read(int64_t index) const = 0;

  virtual LabelKind label_kind() const { return LabelKind::kNone; }

  // How messages refer to a sample.
  virtual std::string name(int64_t index) const { return "sample " + std::to_string(index); }

  virtual DatasetInfo info() const { return {}; }
};

// The element type of raw files (headerless .bin, .raw or .dat), where it differs from that of the
// model's input.
struct RawFormat {
  DType dtype = DType::kFloat32;
  float scale = 0;  // If not 0, real = (stored - zero_point) * scale.
  int32_t zero_point = 0;
};

// Selects the splits of a dataset that has them: validation for kScoring, training for
// kCalibration, and both for kQuantization if their samples differ and their labels agree, else
// validation alone. Another split stands in for a missing one.
enum class DatasetUse { kScoring, kCalibration, kQuantization };

struct DatasetOptions {
  // Labels kept apart from the samples: an array or text file with a row per sample, a key of the
  // dataset's .npz, a list file, a COCO .json, or a folder of YOLO text files or of mask images.
  // For a CSV table it may be a column's title. "none" leaves all labels out.
  std::string labels;
  // The folder that the paths in a list, COCO or data.yaml file start from. If this is empty, the
  // samples are looked for near that file.
  std::string data_root;
  // A file with a name on each line. Classes that the data names get their line's index, from 0.
  std::string class_names;
  int64_t label_offset = 0;  // Added to each label.
  int64_t samples = 0;       // The maximum, spread evenly over the set; 0 for all.
  bool skip_bad = false;     // Leave out bad lines and unreadable samples, with a warning.
  int threads = 0;           // For finding unreadable samples; 0 for all cores.
  std::optional<RawFormat> raw;
  std::string split;  // "train", "val" or "test"; if empty, `use` decides.
  DatasetUse use = DatasetUse::kScoring;
};

// Opens a folder of images, arrays or class folders, a YOLO folder or data.yaml, a list file, a
// COCO .json, a CSV table, or an .npy, .npz or IDX file whose first axis counts samples. The result
// is never empty, and its order does not depend on the file system. Except for a table, it reads
// samples on demand. The observer gets a warning of files and lines that are skipped.
std::shared_ptr<Dataset> open_dataset(const std::string& path, const DatasetOptions& options = {},
                                      const Observer& observer = {});

// Reads one sample: an image, an .npy, an .npz keyed by input name, numbers as text, or raw bytes.
Sample read_sample(const std::string& path, const std::optional<RawFormat>& raw = {});

// Reads a text file with one class name on each line.
std::vector<std::string> read_class_names(const std::string& path);

}  // namespace octavo
