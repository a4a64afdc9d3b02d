// Datasets in one file, whose first axis counts the samples.
#pragma once

#include <memory>
#include <string>

#include "data/arrays/stored_array.h"
#include "octavo/dataset.h"

namespace octavo {

// `labels` is empty, a key of the .npz, or a file for read_row_labels().
std::shared_ptr<Dataset> open_array_dataset(const std::string& path, ArrayFormat format,
                                            const std::string& labels);

}  // namespace octavo
