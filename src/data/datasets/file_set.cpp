#include "data/datasets/file_set.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/fatal_error.h"
#include "base/files/file.h"
#include "base/files/output_files.h"
#include "base/hash.h"
#include "base/progress.h"
#include "data/arrays/array.h"
#include "data/datasets/content_key.h"
#include "data/feed/feed.h"
#include "data/files/paths.h"
#include "data/images/image.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

using Kind = SampleInput::Kind;

constexpr int64_t kMaxWarnings = 5;

const Shape& image_shape(const Sample& sample, const FileEntry& entry) {
  if (sample.inputs.size() != 1 || sample.inputs[0].kind != Kind::kImage) {
    fail("{}: boxes go with images, and this is none", entry.path);
  }
  return sample.inputs[0].tensor.shape();
}

Tensor read_target(const std::string& path) {
  return has_image_extension(path) ? read_image(path, ImageUse::kMask) : read_npy(path);
}

void expect_labelled_size(const Sample& sample, const FileEntry& entry) {
  const Shape& shape = image_shape(sample, entry);
  if (shape[1] != entry.image_width || shape[0] != entry.image_height) {
    fail("{}: the image is {}x{}, but its boxes are for {}x{}; use the images that were labelled",
         entry.path, shape[1], shape[0], entry.image_width, entry.image_height);
  }
}

class FileDataset : public KeyedDataset {
 public:
  FileDataset(FileSet set, const std::optional<RawFormat>& raw) : set_(std::move(set)), raw_(raw) {}

  int64_t size() const override { return std::ssize(set_.entries); }
  LabelKind label_kind() const override { return set_.kind; }
  DatasetInfo info() const override { return set_.info; }

  std::string name(int64_t index) const override {
    const FileEntry& entry = set_.entries.at(index);
    return entry.line == 0 ? entry.path : place_of(entry) + ": " + entry.path;
  }

  Sample read(int64_t index) const override {
    const FileEntry& entry = set_.entries.at(index);
    if (entry.line == 0) return read_entry(entry);
    return at_place(place_of(entry), [&] { return read_entry(entry); });
  }

  // An image is keyed by its file, because decoding is slow. Other samples are keyed by their
  // values, because an .npz also holds the time at which it was written.
  uint64_t key(int64_t index) const override {
    const FileEntry& entry = set_.entries.at(index);
    if (!has_image_extension(entry.path)) return content_key(read(index));
    const auto hash = [&] { return hash_bytes(MappedFile(entry.path).bytes()); };
    return entry.line == 0 ? hash() : at_place(place_of(entry), hash);
  }

 private:
  std::string place_of(const FileEntry& entry) const {
    return fmt::format("{}: line {}", set_.source, entry.line);
  }

  Sample read_entry(const FileEntry& entry) const {
    Sample sample = read_sample(entry.path, raw_);
    if (entry.truth.label || entry.truth.target || set_.kind == LabelKind::kBoxes) {
      sample.truth = entry.truth;
    }
    if (entry.image_width > 0) expect_labelled_size(sample, entry);
    if (entry.label_file.empty()) return sample;
    if (set_.kind == LabelKind::kBoxes) {
      const Shape& shape = image_shape(sample, entry);
      sample.truth.boxes =
          read_yolo_boxes(entry.label_file, shape[1], shape[0], set_.has_keypoints);
    } else {
      sample.truth = {.target = read_target(entry.label_file)};
    }
    return sample;
  }

  FileSet set_;
  std::optional<RawFormat> raw_;
};

Sample sample_of_arrays(const std::vector<StoredArray>& arrays) {
  Sample sample;
  for (const StoredArray& array : arrays) {
    sample.inputs.push_back({array.whole(), Kind::kTensor, array.name});
    if (!is_label_key(array.name)) continue;
    const Tensor& labels = sample.inputs.back().tensor;
    Shape rows = labels.shape();
    if (rows.empty() || rows[0] != 1) rows.insert(rows.begin(), 1);
    sample.truth = RowLabels(as_stored_array(labels.reshaped(rows)), 1).row(0);
  }
  return sample;
}

Tensor real_numbers(const Tensor& stored, const RawFormat& format) {
  if (format.scale == 0) return stored;
  std::vector<double> values = to_doubles(stored);
  for (double& value : values) value = (value - format.zero_point) * format.scale;
  return from_doubles(DType::kFloat32, stored.shape(), values);
}

SampleInput read_raw(const MappedFile& file, const std::optional<RawFormat>& format) {
  const Tensor bytes = file.tensor_at(0, DType::kUInt8, {std::ssize(file.bytes())});
  if (!format) return {bytes, Kind::kBytes};
  return {real_numbers(values_in(bytes, format->dtype), *format), Kind::kValues};
}

}  // namespace

bool has_raw_extension(std::string_view path) { return has_extension(path, {"bin", "raw", "dat"}); }

bool is_sample_name(std::string_view name) {
  return has_image_extension(name) || has_raw_extension(name) ||
         has_extension(name, {"npy", "npz"});
}

Sample read_sample(const std::string& path, const std::optional<RawFormat>& raw) {
  if (has_extension(path, {"txt", "csv", "tsv"})) return {{{read_text_array(path), Kind::kValues}}};
  const MappedFile file(path);
  if (file.size() == 0) fail("{}: the file is empty", path);
  // Raw bytes may happen to begin like any format.
  if (has_raw_extension(path)) return {{at_place(path, [&] { return read_raw(file, raw); })}};
  const ArrayFormat format = array_format(path, file.bytes());
  if (is_image(file.bytes()) || (format == ArrayFormat::kNone && has_image_extension(path))) {
    return {{{at_place(path, [&] { return decode_image(file.bytes()); }), Kind::kImage}}};
  }
  if (format == ArrayFormat::kNone) {
    fail(
        "{}: this is not an image (JPEG, PNG, BMP, PPM, WebP, TIFF) or an array (.npy, .npz); name "
        "a file of raw bytes .bin, and one of numbers .txt",
        path);
  }
  return sample_of_arrays(open_arrays(path, format));
}

std::shared_ptr<Dataset> make_file_dataset(FileSet set, const std::optional<RawFormat>& raw) {
  // Protect every file from being overwritten, including those that the job will not read.
  for (const FileEntry& entry : set.entries) {
    note_input(entry.path);
    if (!entry.label_file.empty()) note_input(entry.label_file);
  }
  return std::make_shared<FileDataset>(std::move(set), raw);
}

OpenContext::OpenContext(const DatasetOptions& options, const Observer& observer)
    : options_(options),
      observer_(observer),
      class_names_(options.class_names.empty()
                       ? ClassNames()
                       : ClassNames(read_class_names(options.class_names))) {}

bool OpenContext::try_entry(const std::string& place, FunctionRef<void()> read) {
  try {
    at_place(place, read);
    return true;
  } catch (const Error& error) {
    if (!options_.skip_bad || !can_skip(error)) throw;
    count_bad(error.what());
    return false;
  }
}

void OpenContext::count_bad(const std::string& message) {
  if (++bad_ <= kMaxWarnings) warn(observer_, "skipped " + message);
}

void OpenContext::report_unlabelled(const std::string& place, int64_t image_count) const {
  if (image_count == 0) return;
  warn(observer_,
       fmt::format("{}: {} image(s) have no label file, and count as empty", place, image_count));
}

void OpenContext::report_bad() const {
  if (bad_ == 0) return;
  warn(observer_, fmt::format("skipped {} bad {} in all", bad_, bad_ == 1 ? "entry" : "entries"));
}

}  // namespace octavo
