#include "formats/caffe/file/weights.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/caffe/weights.pb.h"

namespace octavo::caffe {
namespace {

namespace fs = std::filesystem;

// The .caffemodel of the same stem, or else the only one that no other network's stem claims.
std::string find_weights(const fs::path& network) {
  std::error_code error;
  const fs::path namesake = fs::path(network).replace_extension(".caffemodel");
  if (fs::exists(namesake, error)) return namesake;
  Strings found;
  fs::directory_iterator entry(network.has_parent_path() ? network.parent_path() : ".", error);
  for (; !error && entry != fs::directory_iterator(); entry.increment(error)) {
    std::error_code ignored;
    const bool claimed = fs::exists(fs::path(*entry).replace_extension(".prototxt"), ignored);
    if (entry->path().extension() == ".caffemodel" && !claimed) found.push_back(entry->path());
  }
  if (found.size() > 1) {
    std::ranges::sort(found);
    fail("its weights may be any of {}; choose one with `weights`", join(found, ", "));
  }
  return found.empty() ? "" : found[0];
}

Tensor to_tensor(const caffe_proto::Blob& blob) {
  const Shape shape = blob.has_shape() || !blob.has_width()
                          ? Shape(blob.shape().dim().begin(), blob.shape().dim().end())
                          : Shape{blob.num(), blob.channels(), blob.height(), blob.width()};
  DType dtype = DType::kFloat32;
  auto bytes = std::as_bytes(std::span(blob.data().data(), blob.data_size()));
  if (blob.has_raw_data()) {
    const int code = blob.raw_data_type();
    dtype = code == 0 ? DType::kFloat64 : code == 2 ? DType::kFloat16 : DType::kFloat32;
    bytes = std::as_bytes(std::span(blob.raw_data()));
  } else if (blob.double_data_size() > 0) {
    dtype = DType::kFloat64;
    bytes = std::as_bytes(std::span(blob.double_data().data(), blob.double_data_size()));
  }
  return cast(Tensor::from_bytes(dtype, shape, bytes), DType::kFloat32);
}

Tensor to_tensor(TextFields& blob) {
  Shape shape = blob.group("shape").list<int64_t>("dim");
  for (const std::string_view old_name : {"num", "channels", "height", "width"}) {
    if (const auto extent = blob.find<int64_t>(old_name)) shape.push_back(*extent);
  }
  return Tensor::of(shape, blob.list<float>("data"));
}

// Old files pad every shape to four axes, so those of size 1 do not count.
Tensor fitted(const Tensor& stored, const Dims& dims) {
  Shape shape;
  for (const Dim dim : dims) shape.push_back(dim.known() ? dim.value() : 1);
  const auto dynamic = std::ranges::find(dims, false, &Dim::known);
  if (dynamic != dims.end() && element_count(shape) > 0) {
    shape[dynamic - dims.begin()] = stored.size() / element_count(shape);
  }
  if (squeezed(shape) != squeezed(stored.shape())) {
    fail(
        "an array has shape {}, but the layer needs {}; these weights belong to another network "
        "or input size",
        to_string(stored.shape()), to_string(dims));
  }
  return stored.reshaped(shape);
}

Tensor random_array(const Shape& shape, Filler filler, const std::string& seed_text) {
  Tensor tensor(DType::kFloat32, shape);
  if (tensor.size() == 0) return tensor;
  const int64_t fan_in = shape.empty() ? 1 : tensor.size() / shape[0];
  const double amplitude =
      filler == Filler::kWeights ? std::sqrt(6 / static_cast<double>(fan_in)) : 0.1;
  const double center = filler == Filler::kNearOne ? 1 : 0;
  std::seed_seq seed(seed_text.begin(), seed_text.end());
  std::mt19937 bits(seed);
  for (float& value : tensor.values<float>()) {
    value = static_cast<float>(center + amplitude * (static_cast<double>(bits()) * 0x1p-31 - 1));
  }
  return tensor;
}

}  // namespace

Weights::Weights(std::string network_path, const ImportOptions& options, FilledBytes& filled)
    : network_path_(std::move(network_path)),
      path_(options.weights),
      random_(options.random_weights),
      filled_(filled) {}

void Weights::load() {
  if (path_.empty()) path_ = find_weights(network_path_);
  std::map<std::string, std::vector<Tensor>> layers;
  if (!path_.empty()) {
    const MappedFile file(path_);
    caffe_proto::Net net;
    limits::kMessageBytes.check(file.size(), path_);
    if (!net.ParseFromArray(file.bytes().data(), static_cast<int>(file.size()))) {
      fail("{}: it is not a .caffemodel, or it is damaged; download it again", path_);
    }
    const auto add = [&](const auto& layer) {
      std::vector<Tensor> arrays;
      for (const caffe_proto::Blob& blob : layer.blobs()) {
        arrays.push_back(at_place(fmt::format("{}: layer '{}'", path_, layer.name()),
                                  [&] { return to_tensor(blob); }));
      }
      if (!arrays.empty()) layers[layer.name()] = std::move(arrays);
    };
    for (const caffe_proto::OldLayer& layer : net.old_layers()) add(layer);
    for (const caffe_proto::Layer& layer : net.layers()) add(layer);
  }
  layers_ = std::move(layers);
}

void Weights::expect_all_taken(TextFields& layer) const {
  const auto taken = taken_.find(layer.get<std::string>("name", ""));
  if (!layers_ || taken == taken_.end() || layers_->at(taken->first).size() <= taken->second)
    return;
  fail(
      "{} has {} arrays for it, but its settings use only {}; correct those, such as bias_term or "
      "scale_bias, or name the right file with `weights`",
      path_, layers_->at(taken->first).size(), taken->second);
}

Tensor Weights::get(TextFields& layer, size_t index, const Dims& dims, Filler filler) {
  if (const std::vector<TextFields*> own = layer.groups("blobs"); index < own.size()) {
    return fitted(to_tensor(*own[index]), dims);
  }
  if (!layers_) load();
  const auto name = layer.get<std::string>("name", "");
  const std::vector<Tensor>& arrays = (*layers_)[name];
  taken_[name] = std::max(taken_[name], index + 1);
  if (index < arrays.size()) return at_place(path_, [&] { return fitted(arrays[index], dims); });
  if (random_) {
    const Shape shape = TensorType{.dims = dims}.shape();
    filled_.add(DType::kFloat32, shape);
    return random_array(shape, filler, name + std::to_string(index));
  }
  if (path_.empty()) {
    fail(
        "it needs weights, but there is no .caffemodel beside the network; name one with "
        "`weights`");
  }
  fail("{} has {} arrays for it, but it needs {}; name the right file with `weights`", path_,
       arrays.size(), index + 1);
}

}  // namespace octavo::caffe
