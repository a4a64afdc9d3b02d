// One reader for each form that a dataset may have on disk. open_dataset() recognises the form and
// calls its reader. docs/reference/data.md describes the forms.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "data/arrays/stored_array.h"
#include "data/datasets/file_set.h"

namespace octavo {

// Opens an .npy, .npz or IDX file whose first axis counts the samples. `labels` is a key of the
// .npz, a file for read_row_labels(), or empty for the array "label" or "labels", if there is one.
std::shared_ptr<Dataset> open_array_dataset(const std::string& path, ArrayFormat format,
                                            const std::string& labels);

// A table is a CSV file of numbers, with a row for each sample. Its labels are in the column or
// file that the option `labels` names, or else in a column with a title such as "label". A file
// whose last line names a file in `root` is a list, not a table.
bool is_table_file(const std::string& path, const std::string& root);
std::shared_ptr<Dataset> open_table(const std::string& path, OpenContext& context);

// The paths in a list or COCO file are relative to `root`, or to the file's folder if `root` is
// empty. In that case, COCO's images are also looked for in the usual folders, such as ../val2017.
FileSet read_list_file(const std::string& path, const std::string& root, OpenContext& context);
FileSet read_coco_file(const std::string& path, const std::string& root, OpenContext& context);

// Reads a folder of samples, of class folders, of images/ beside labels/ or masks/, or of splits
// that each have one of these layouts.
FileSet scan_folder(const std::string& folder, OpenContext& context);

// Lists the files of the commonest kind (images, arrays or raw) below `folder`, and does not take
// subfolders for classes. It leaves out the subfolders unless they hold most of those files.
FileSet scan_images(const std::string& folder, OpenContext& context);

// Gives each sample the YOLO text file, mask or array in `folder` that has the sample's name.
void attach_label_files(FileSet& set, const std::string& folder, OpenContext& context);

// A YOLO dataset has a text file of boxes for each image, in a folder labels/ parallel to images/,
// and perhaps a data.yaml that names the splits and the classes.
FileSet read_data_yaml(const std::string& path, OpenContext& context);

// Reads a label file, whose coordinates are fractions of the image's size, and returns boxes in
// pixels. A line has a class and then either a centre and a size, which keypoints may follow, or a
// polygon, whose bounds become the box. Keypoints without a visibility flag look like a polygon, so
// they need `has_keypoints`.
std::vector<LabelledBox> read_yolo_boxes(const std::string& path, int64_t image_width,
                                         int64_t image_height, bool has_keypoints);

// Unless the set or options have labels, gives each images/NAME.jpg its labels/NAME.txt, if any.
void attach_parallel_labels(FileSet& set, OpenContext& context);

// Takes the class names from the data.yaml or the class file that goes with the set's label files.
void name_yolo_classes(FileSet& set);

// A dataset may come in parts ("splits") for training, validation and testing.
enum class Split : uint8_t { kTrain, kValidation, kTest };

// Returns the split that a folder name or key stands for, such as "val", "valid" or "train2017".
std::optional<Split> split_named(std::string_view name);

using SplitReaders = std::map<Split, std::function<FileSet()>>;

// Reads the split that the options name, or else the splits that suit DatasetOptions::use. In the
// second case, if there are several, a note to the observer says which it read.
FileSet read_splits(const std::string& source, const SplitReaders& readers, OpenContext& context);

}  // namespace octavo
