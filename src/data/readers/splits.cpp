// Chooses among the splits of a dataset: those for training, validation and testing.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

std::string_view word_for(Split split) {
  return std::array{"train", "val", "test"}.at(static_cast<size_t>(split));
}

Split first_present(const SplitReaders& readers, std::initializer_list<Split> order) {
  return *std::ranges::find_if(order, [&](Split split) { return readers.contains(split); });
}

// Returns whether the splits have different images, and labels of one kind that are numbered alike.
// Small example datasets name the same folder for both.
bool can_join(const FileSet& training, const FileSet& scored) {
  const auto agree = [](const auto& a, const auto& b) { return a.empty() || b.empty() || a == b; };
  return !training.entries.empty() && training.kind == scored.kind &&
         std::ranges::equal(training.info.class_names, scored.info.class_names, agree) &&
         std::ranges::count(scored.entries, training.entries[0].path, &FileEntry::path) == 0;
}

FileSet joined(const FileSet& training, FileSet scored) {
  Strings& names = scored.info.class_names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = training.info.class_names[i];
  }
  scored.info.training_samples = std::ssize(training.entries);
  scored.entries.insert(scored.entries.begin(), training.entries.begin(), training.entries.end());
  return scored;
}

}  // namespace

std::optional<Split> split_named(std::string_view name) {
  const std::string word = lower_case(name.substr(0, name.find_last_not_of("0123456789_-") + 1));
  if (word == "train" || word == "training") return Split::kTrain;
  if (word == "val" || word == "valid" || word == "validation") return Split::kValidation;
  if (word == "test" || word == "testing") return Split::kTest;
  return std::nullopt;
}

FileSet read_splits(const std::string& source, const SplitReaders& readers, OpenContext& context) {
  using enum Split;
  const DatasetOptions& options = context.options();
  context.note_splits();
  if (!options.split.empty()) {
    Strings words;
    for (const auto& entry : readers) words.emplace_back(word_for(entry.first));
    const std::optional<Split> asked = split_named(options.split);
    if (!asked || !readers.contains(*asked))
      fail("{}: it has no split '{}'; choose from: {}", source, options.split, join(words, ", "));
    return readers.at(*asked)();
  }
  const Split scored = first_present(readers, {kValidation, kTest, kTrain});
  const Split calibrating = first_present(readers, {kTrain, kValidation, kTest});
  const Split chosen = options.use == DatasetUse::kCalibration ? calibrating : scored;
  FileSet set = readers.at(chosen)();
  if (options.use == DatasetUse::kQuantization && calibrating != scored) {
    const FileSet training = readers.at(calibrating)();
    if (can_join(training, set)) {
      note(context.observer(), fmt::format("{}: its split '{}' calibrates, and '{}' is held out",
                                           source, word_for(calibrating), word_for(scored)));
      return joined(training, std::move(set));
    }
  }
  if (readers.size() > 1) {
    note(context.observer(), fmt::format("{}: its split '{}' is used; `split` chooses another",
                                         source, word_for(chosen)));
  }
  return set;
}

}  // namespace octavo
