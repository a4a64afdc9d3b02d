// What the importers' rules have in common. A rule is a function that converts one operator of a
// file into Octavo's nodes. An importer keeps its rules in maps by operator name, one per family.
#pragma once

#include "ir/builder.h"

namespace octavo {

// Returns one map with the rules of all the families.
template <class Rules>
Rules merged(std::initializer_list<Rules> families) {
  Rules all;
  for (const Rules& family : families) all.insert(family.begin(), family.end());
  return all;
}

// The values that a rule returns. Most operators have one output, and their rules return just that.
struct Results {
  Results(ValueId value) : values{value} {}
  Results(ValueIds all) : values(std::move(all)) {}
  ValueIds values;
};

// Rules for TensorFlow and TFLite that pass the operator's first two or three inputs to kApply.
template <ValueId (*kApply)(Builder&, ValueId, ValueId), class Call>
Results of_two(Call& c) {
  return kApply(c.b, c.input(0), c.input(1));
}
template <ValueId (*kApply)(Builder&, ValueId, ValueId, ValueId), class Call>
Results of_three(Call& c) {
  return kApply(c.b, c.input(0), c.input(1), c.input(2));
}

}  // namespace octavo
