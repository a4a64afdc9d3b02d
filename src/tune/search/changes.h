// Describes what a search changed, in the words that the user is shown.
#pragma once

#include <string>
#include <vector>

#include "tune/search/search.h"

namespace octavo::tuning {

struct Change {
  std::string name;
  std::string kind;
  std::string from;
  std::string to;
  std::string reason;
};

// Lists how `candidate` differs from `space.start`: first its layers, then its activation ranges.
std::vector<Change> list_changes(const SearchSpace& space, const Candidate& candidate);

}  // namespace octavo::tuning
