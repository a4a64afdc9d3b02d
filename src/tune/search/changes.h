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

// How a draft differs from the subject's start: its layers first, and then its ranges.
std::vector<Change> list_changes(const SearchSpace& space, const Candidate& draft);

}  // namespace octavo::tuning
