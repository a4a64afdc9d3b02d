#include "quant/recipe/words.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "quant/targets/target_profile.h"

namespace octavo::quant {
namespace {

// In the order of the enumerations.
constexpr std::array kSchemes = {"asymmetric", "symmetric", "symmetric-uint8", "power-of-two"};
constexpr std::array kPrecisions = {"int8", "int16", "fp16", "fp32"};
constexpr std::array kMethods = {"auto", "minmax", "trimmed", "percentile", "kl", "mse"};

template <class Enum>
Enum parse(std::string_view word, std::span<const char* const> known, std::string_view noun) {
  std::string plain = lower_case(word);
  std::ranges::replace(plain, '_', '-');
  const Strings words(known.begin(), known.end());
  const auto found = std::ranges::find(words, plain);
  if (found == words.end())
    fail("'{}' is not a {}; they are: {}{}", word, noun, join(words, ", "),
         suggestion(plain, words));
  return static_cast<Enum>(found - words.begin());
}

}  // namespace

std::string_view word_for(Scheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }
std::string_view word_for(Target target) { return profile_of(target).word; }
std::string_view word_for(Precision precision) {
  return kPrecisions.at(static_cast<size_t>(precision));
}
std::string_view word_for(RangeMethod method) { return kMethods.at(static_cast<size_t>(method)); }

Scheme parse_scheme(std::string_view word) { return parse<Scheme>(word, kSchemes, "scheme"); }
Target parse_target(std::string_view word) {
  std::vector<const char*> words;
  for (const TargetProfile* profile : target_profiles()) words.push_back(profile->word);
  return parse<Target>(word, words, "target");
}
Precision parse_precision(std::string_view word) {
  return parse<Precision>(word, kPrecisions, "precision");
}
RangeMethod parse_method(std::string_view word) {
  return parse<RangeMethod>(word, kMethods, "method for ranges");
}

}  // namespace octavo::quant
