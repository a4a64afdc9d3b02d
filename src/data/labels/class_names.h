// The one rule by which the classes of a dataset get the numbers that a model knows them by.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/shape.h"
#include "data/text_file.h"
#include "octavo/dataset.h"

namespace octavo {

// Finds a class by its name, by the part before a comma, or by its first word ("n01440764 tench").
// Case does not matter, and '_' and '-' stand for a space.
class ClassNames {
 public:
  ClassNames() = default;
  explicit ClassNames(Strings names);

  const Strings& all() const { return names_; }

  // Nothing if the name fits no class, or several.
  std::optional<int64_t> find(std::string_view name) const;

 private:
  Strings names_;
  std::map<std::string, int64_t> numbers_;  // -1 where a key fits several classes.
};

struct ModelClasses {
  Strings names;      // Empty if it has none.
  int64_t count = 0;  // 0 if that is not known.
  std::string owner = "the model";
};

// The model's number for each class of the data. Classes are matched by name if all names match.
// Otherwise they keep their order, if the counts agree and no name contradicts it. COCO's 80
// classes count as agreeing with its 90 or 91 ids. Throws, naming both sides, if neither applies.
Ints match_classes(const DatasetInfo& data, const ModelClasses& model);

// The file of class names in a folder: classes.txt, or Darknet's NAME.names. Empty if there is
// none.
std::string class_file_in(const std::string& folder);

}  // namespace octavo
