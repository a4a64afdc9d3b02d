// One reader for each form that a dataset may have on disk. open_dataset() recognises the form and
// calls its reader. docs/reference/data.md describes the forms.
#pragma once

#include <memory>
#include <string>

#include "data/arrays/stored_array.h"
#include "data/datasets/file_set.h"

namespace octavo {

// Opens an .npy, .npz or IDX file whose first axis counts the samples. `labels` is empty, a key of
// the .npz, or a file for read_row_labels().
std::shared_ptr<Dataset> open_array_dataset(const std::string& path, ArrayFormat format,
                                            const std::string& labels);

// A table is a CSV file of numbers, with a row for each sample. Its labels are in the column that
// the options name, or else in one with a title such as "label".
bool is_table_file(const std::string& path, const std::string& root);
std::shared_ptr<Dataset> open_table(const std::string& path, OpenContext& context);

// The paths in a list or COCO file are relative to `root`, or to the file if `root` is empty.
FileSet read_list_file(const std::string& path, const std::string& root, OpenContext& context);
FileSet read_coco_file(const std::string& path, const std::string& root, OpenContext& context);

// Reads a folder of samples, of class folders, of images/ beside labels/ or masks/, or of splits
// that each have one of these layouts.
FileSet scan_folder(const std::string& folder, OpenContext& context);

// Lists the samples at any depth below `folder`, and does not take its subfolders for classes.
FileSet scan_images(const std::string& folder, OpenContext& context);

// Gives each sample the YOLO text file, mask or array in `folder` that has the sample's name.
void attach_label_files(FileSet& set, const std::string& folder, OpenContext& context);

}  // namespace octavo
