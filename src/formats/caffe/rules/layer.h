// One Caffe layer as the rule that converts it sees it, and the families of rules. Caffe calls any
// node a "layer", its inputs "bottoms", and its outputs "tops".
#pragma once

#include <map>
#include <string_view>

#include "base/error.h"
#include "formats/caffe/file/weights.h"
#include "formats/common/text_fields.h"
#include "ir/builder.h"

namespace octavo::caffe {

struct Layer {
  TextFields& fields;
  const ValueIds& inputs;
  size_t output_count;  // The number of tops.
  Builder& b;
  Weights& weights;
  FilledBytes& filled;  // Limits the memory of tensors that the file does not store.

  // Returns the only input. Throws if the layer has any other number.
  ValueId input() const {
    expect_inputs(1, 1);
    return inputs[0];
  }
  void expect_inputs(size_t min_count, size_t max_count) const {
    if (inputs.size() < min_count)
      fail("it has {} bottoms, but needs {}", inputs.size(), min_count);
    if (inputs.size() > max_count)
      fail("it has {} bottoms, but takes at most {}", inputs.size(), max_count);
  }

  // Adds the layer's weight array number `index` as a constant.
  ValueId array(size_t index, const Dims& dims, Filler filler) const {
    return b.constant(weights.get(fields, index, dims, filler));
  }

  // Returns a group of settings. Those for training or for choosing a backend are marked as read.
  TextFields& settings(std::string_view name) const {
    TextFields& group = fields.group(name);
    group.ignore({"engine", "filler", "weight_filler", "bias_filler", "scale_filler"});
    return group;
  }
};

// A rule returns a value for each top.
using Rule = ValueIds (*)(const Layer& layer);
using Rules = std::map<std::string_view, Rule>;

Rules elementwise_rules();
Rules filter_rules();
Rules shape_rules();
Rules ssd_rules();

}  // namespace octavo::caffe
