// Datasets as Ultralytics and Darknet lay them out: a text file of boxes for each image, in a
// folder labels/ parallel to images/, and a data.yaml that names the splits and the classes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/datasets/file_set.h"

namespace octavo {

// Reads a label file, whose coordinates are fractions of the image's size, and returns boxes in
// pixels. A line has a class and then either a centre and a size, which keypoints may follow, or a
// polygon, whose bounds become the box. Keypoints without a visibility look like a polygon, so they
// need `has_keypoints`.
std::vector<LabelledBox> read_yolo_boxes(const std::string& path, int64_t image_width,
                                         int64_t image_height, bool has_keypoints = false);

// If the set has no labels, gives each images/NAME.jpg the file labels/NAME.txt, where that exists.
void attach_parallel_labels(FileSet& set, OpenContext& context);

// Takes the class names from the data.yaml or the class file that goes with the set's label files.
void name_yolo_classes(FileSet& set);

FileSet read_data_yaml(const std::string& path, OpenContext& context);

}  // namespace octavo
