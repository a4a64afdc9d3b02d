// A CSV file of numbers as a dataset: a row is a sample, and a column is a feature or the label.
#pragma once

#include <memory>
#include <string>

#include "data/datasets/file_set.h"

namespace octavo {

// Whether a text file holds numbers, rather than the paths of samples.
bool is_table_file(const std::string& path, const std::string& root);

// The labels are in the column that the options name, or else in one with a title such as "label".
std::shared_ptr<Dataset> open_table(const std::string& path, Opening& opening);

}  // namespace octavo
