// A layer as the rule that converts it sees it.
#pragma once

#include <map>
#include <string_view>

#include "formats/caffe/weights.h"
#include "formats/common/text_fields.h"
#include "ir/builder.h"

namespace octavo::caffe {

struct Layer {
  TextFields& fields;
  const ValueIds& inputs;
  size_t output_count;
  Builder& b;
  Weights& weights;
  FilledBytes& filled;

  // The input of a layer that has one. Throws for any other number.
  ValueId input() const;
  void expect_inputs(size_t least, size_t most) const;

  // A learned array, as a constant.
  ValueId array(size_t index, const Dims& dims, Filler filler) const {
    return b.constant(weights.get(fields, index, dims, filler));
  }

  // A group of settings, less those that only training or the choice of a backend reads.
  TextFields& settings(std::string_view name) const;
};

// Gives a value for each top.
using Rule = ValueIds (*)(const Layer& layer);
using Rules = std::map<std::string_view, Rule>;

Rules elementwise_rules();
Rules filter_rules();
Rules shape_rules();
Rules ssd_rules();

}  // namespace octavo::caffe
