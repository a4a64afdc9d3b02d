#include "eval/verdict/states.h"

#include <algorithm>
#include <cctype>

#include "base/dtype.h"
#include "base/text.h"

namespace octavo {
namespace {

using Words = std::vector<std::string>;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// "stateN_2:0" has the words "state", "n" and "2".
Words words_of(std::string_view name) {
  if (name.ends_with(":0")) name.remove_suffix(2);
  Words words;
  unsigned char last = ' ';
  for (const unsigned char c : name) {
    const bool continues = (std::isdigit(c) != 0 && std::isdigit(last) != 0) ||
                           (std::islower(c) != 0 && std::isalpha(last) != 0) ||
                           (std::isupper(c) != 0 && std::isupper(last) != 0);
    if (std::isalnum(c) != 0) (continues ? words.back() : words.emplace_back()) += c;
    last = c;
  }
  std::ranges::transform(words, words.begin(), lower_case);
  return words;
}

// What the names of a state's input and output have in common.
struct Stem {
  Words words;
  Words numbers;
  bool marks_time = false;  // The name had a word such as "next" or "past".
};

Stem stem_of(const std::string& name) {
  Stem stem;
  for (const std::string& word : words_of(name)) {
    if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) {
      stem.numbers.push_back(word);
    } else if (is_among(word, {"next", "new", "past", "present", "prev", "previous", "old", "init",
                               "initial", "final", "last", "updated", "n"})) {
      stem.marks_time = true;
    } else if (!is_among(word, {"in", "out", "input", "output", "i", "o"})) {
      stem.words.push_back(is_among(word, {"hn", "cn"}) ? word.substr(0, 1) : word);
    }
  }
  return stem;
}

// 3 for the same words and numbers, 2 for the same words, 1 for the same numbers, and else 0.
int name_evidence(const std::string& input, const std::string& output) {
  const Stem a = stem_of(input);
  const Stem b = stem_of(output);
  if (!a.words.empty() && a.words == b.words) {
    if (a.numbers == b.numbers) return 3;
    if (a.numbers.empty() || b.numbers.empty()) return 2;
  }
  // Converters number their ports as they please, so a number alone says nothing.
  const bool about_state = b.marks_time || is_state_name(output);
  return about_state && !a.numbers.empty() && a.numbers == b.numbers ? 1 : 0;
}

struct Candidate {
  StatePair pair;
  int evidence = 0;
};

}  // namespace

bool is_all_zero(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return false;
  const Tensor floats = cast(tensor, DType::kFloat32);
  return std::ranges::all_of(floats.values<float>(), [](float value) { return value == 0; });
}

bool is_state_name(const std::string& name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return is_among(word, {"state", "cache", "h", "c", "hx", "cx", "hn", "cn"});
  });
}

std::vector<StatePair> pair_states(const RunTensors& run, const std::vector<bool>& always_zero) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < run.inputs.size(); ++i) {
    const std::string& name = run.input_infos[i].name;
    if (!is_float(run.inputs[i].dtype()) || (!always_zero[i] && !is_state_name(name))) continue;
    for (size_t o = 0; o < run.outputs.size(); ++o) {
      if (run.outputs[o].dtype() != run.inputs[i].dtype() ||
          run.outputs[o].shape() != run.inputs[i].shape())
        continue;
      const int evidence = name_evidence(name, run.output_infos[o].name);
      if (always_zero[i] || evidence > 0) candidates.push_back({{i, o}, evidence});
    }
  }
  // A pair is taken if every rival for its input or its output has less evidence. Taking it may
  // leave another pair without rivals.
  const auto are_rivals = [](const Candidate& a, const Candidate& b) {
    return a.pair.input == b.pair.input || a.pair.output == b.pair.output;
  };
  const auto is_clear = [&](const Candidate& own) {
    return std::ranges::none_of(candidates, [&](const Candidate& other) {
      return &other != &own && are_rivals(own, other) && other.evidence >= own.evidence;
    });
  };
  std::vector<StatePair> pairs;
  for (auto clear = std::ranges::find_if(candidates, is_clear); clear != candidates.end();
       clear = std::ranges::find_if(candidates, is_clear)) {
    const Candidate taken = *clear;
    pairs.push_back(taken.pair);
    std::erase_if(candidates, [&](const Candidate& other) { return are_rivals(taken, other); });
  }
  // At least one input must carry new data.
  if (pairs.size() == run.inputs.size()) pairs.clear();
  return pairs;
}

}  // namespace octavo
