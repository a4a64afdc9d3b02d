// Datasets as Ultralytics and Darknet lay them out: a text file of boxes for each image, in a
// folder labels/ that runs parallel to images/, and a data.yaml that names the splits and the
// classes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/datasets/file_set.h"

namespace octavo {

// Boxes from lines in fractions of the image's size. After the class, a line has a centre and a
// size, which keypoints may follow; or the corners of a polygon, whose bounds are then its box.
// Keypoints without a visibility look like a polygon, unless `has_keypoints` says otherwise.
std::vector<LabelledBox> read_yolo_boxes(const std::string& path, int64_t image_width,
                                         int64_t image_height, bool has_keypoints = false);

// Gives unlabelled images the files in the parallel folder, if any of them has one.
void attach_parallel_labels(FileSet& set, Opening& opening);

// Takes the class names from the data.yaml or the class file that goes with the set's label files.
void name_yolo_classes(FileSet& set);

FileSet read_data_yaml(const std::string& path, Opening& opening);

}  // namespace octavo
