// Maps the classes of a dataset to the class numbers of a model, by name or by order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/shape.h"
#include "data/files/text_file.h"
#include "octavo/dataset.h"

namespace octavo {

// Finds a class by its name, by the part before a comma, or by its first word ("n01440764 tench").
// Case does not matter, and '_' and '-' stand for a space.
class ClassNames {
 public:
  ClassNames() = default;
  explicit ClassNames(Strings names);

  const Strings& all() const { return names_; }

  // Returns the class's index, or nothing if the name fits no class or several.
  std::optional<int64_t> find(std::string_view name) const;

 private:
  Strings names_;
  std::map<std::string, int64_t> numbers_;  // -1 where a key fits several classes.
};

struct ModelClasses {
  Strings names;      // Empty if the model has no class names.
  int64_t count = 0;  // 0 if that is not known.
  // What messages call the source of these classes.
  std::string owner = "the model";
};

// Returns the model's number for each class of the data. Classes are matched by name if all names
// match; a class without a name then gets -1. Otherwise they keep their order, if no name
// contradicts it and the counts agree or the model's is unknown. If the model has no names, data
// with explicit class numbers may have fewer classes. For a model of 90 or 91 classes, COCO's 80
// get their COCO ids (less 1 for 90). Throws, naming both sides, if neither names nor order fit.
Ints match_classes(const DatasetInfo& data, const ModelClasses& model);

// Returns the path of a folder's classes.txt, or else of its only Darknet NAME.names, or else "".
std::string class_file_in(const std::string& folder);

}  // namespace octavo
