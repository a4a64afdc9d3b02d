#include "data/labels/relabel.h"

#include <algorithm>
#include <functional>

#include "base/dtype.h"
#include "base/error.h"
#include "data/datasets/content_key.h"
#include "data/datasets/subset.h"

namespace octavo {
namespace {

constexpr int64_t kWhite = 255;

class Relabelled : public KeyedDataset {
 public:
  using Change = std::function<void(Annotation&)>;

  Relabelled(SharedSamples source, LabelKind kind, DatasetInfo info, Change change)
      : source_(std::move(source)),
        kind_(kind),
        info_(std::move(info)),
        change_(std::move(change)) {}

  int64_t size() const override { return source_->size(); }
  LabelKind label_kind() const override { return kind_; }
  DatasetInfo info() const override { return info_; }
  std::string name(int64_t index) const override { return source_->name(index); }
  uint64_t key(int64_t index) const override { return content_key(*source_, index); }

  Sample read(int64_t index) const override {
    Sample sample = source_->read(index);
    at_place(name(index), [&] { change_(sample.truth); });
    return sample;
  }

 private:
  SharedSamples source_;
  LabelKind kind_;
  DatasetInfo info_;
  Change change_;
};

template <class Map>
void map_classes(Annotation& truth, const Map& map) {
  if (truth.label) truth.label = map(*truth.label);
  for (LabelledBox& box : truth.boxes) box.label = map(box.label);
}

template <class Map>
void map_mask(Annotation& truth, const Map& map) {
  if (!truth.target) return;
  Ints labels = to_ints(truth.target);
  std::ranges::transform(labels, labels.begin(), map);
  truth.target = Tensor::of(truth.target.shape(), labels);
}

}  // namespace

// JPEG and antialiasing put many greys on the edges, some of them far above any class number.
MaskLevels classify_masks(const Dataset& dataset) {
  constexpr int64_t kProbedMasks = 64;
  constexpr int64_t kNearWhite = 224;
  bool has_white = false;
  for (const int64_t index : spread_indices(dataset.size(), kProbedMasks)) {
    const Tensor mask = dataset.read(index).truth.target;
    const Ints levels = mask ? to_ints(mask) : Ints();
    const int64_t white = std::ranges::count(levels, kWhite);
    has_white = has_white || white > 0;
    const int64_t greys = std::ssize(levels) - white - std::ranges::count(levels, 0);
    if (greys == 0) continue;
    const auto is_light = [](int64_t level) { return level >= kNearWhite && level < kWhite; };
    const auto is_dark = [](int64_t level) { return level > 0 && level <= kWhite - kNearWhite; };
    const bool is_blurred = white > 0 && std::ranges::any_of(levels, is_light) &&
                            std::ranges::any_of(levels, is_dark) &&
                            std::ranges::max(levels) == kWhite && 2 * greys < std::ssize(levels);
    return is_blurred ? MaskLevels::kBlurred : MaskLevels::kClasses;
  }
  return has_white ? MaskLevels::kBlackAndWhite : MaskLevels::kClasses;
}

std::shared_ptr<Dataset> with_classes_of(SharedSamples dataset, const ModelClasses& model) {
  DatasetInfo info = dataset->info();
  const auto renumber = [numbers = match_classes(info, model)](int64_t label) {
    if (label < 0 || label >= std::ssize(numbers) || numbers[label] < 0)
      fail("the label {} has no name among the data's {} classes", label, numbers.size());
    return numbers[label];
  };
  info.class_names = model.names;
  info.numbered_by_order = false;
  const LabelKind kind = dataset->label_kind();
  return std::make_shared<Relabelled>(std::move(dataset), kind, std::move(info),
                                      [renumber](auto& truth) { map_classes(truth, renumber); });
}

std::shared_ptr<Dataset> with_label_offset(SharedSamples dataset, int64_t offset) {
  // Explicit labels are the model's class indices once shifted, so their names are dropped. Labels
  // numbered by sort order keep their names, which may still be matched to the model's classes.
  DatasetInfo info = dataset->info();
  if (info.numbered_by_order && offset > 0 && offset <= std::ssize(info.class_names)) {
    info.class_names.insert(info.class_names.begin(), offset, "");
  } else {
    info.class_names.clear();
  }
  const LabelKind kind = dataset->label_kind();
  return std::make_shared<Relabelled>(
      std::move(dataset), kind, std::move(info), [offset, kind](Annotation& truth) {
        map_classes(truth, [&](int64_t label) { return label + offset; });
        if (kind != LabelKind::kMask) return;
        map_mask(truth, [&](int64_t label) {
          return label == kWhite || label < -offset ? kWhite : label + offset;
        });
      });
}

std::shared_ptr<Dataset> without_labels(SharedSamples dataset) {
  const DatasetInfo info{.training_samples = dataset->info().training_samples};
  return std::make_shared<Relabelled>(std::move(dataset), LabelKind::kNone, info,
                                      [](Annotation& truth) { truth = {}; });
}

void binarize_mask(Annotation& truth, MaskLevels levels) {
  if (levels == MaskLevels::kClasses) return;
  map_mask(truth, [levels](int64_t level) -> int64_t {
    if (levels == MaskLevels::kBlackAndWhite && level != 0 && level != kWhite) {
      fail(
          "this mask has the level {}, but others have only 0 and 255, so it is not clear whether "
          "255 is a class; save all the masks with class numbers",
          level);
    }
    return 2 * level > kWhite ? 1 : 0;
  });
}

SharedSamples with_binary_masks(SharedSamples dataset, MaskLevels levels) {
  if (levels == MaskLevels::kClasses) return dataset;
  DatasetInfo info = dataset->info();
  return std::make_shared<Relabelled>(std::move(dataset), LabelKind::kMask, std::move(info),
                                      [levels](auto& truth) { binarize_mask(truth, levels); });
}

}  // namespace octavo
