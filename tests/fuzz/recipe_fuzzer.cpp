// A recipe, applied to the model that it was made for. Only the recipe is changed.
// Tests: test_faults.py
// Seeds: net.yaml+.onnx
#include <algorithm>
#include <array>
#include <optional>
#include <random>

#include "fuzz/support.h"
#include "octavo/recipe.h"

using namespace octavo;
using namespace octavo::fuzz;

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace {

// Most changes of bytes only break the YAML, so half are of a whole number or line.
void mutate(std::string& text, size_t capacity, unsigned seed) {
  constexpr std::array kNumbers = {
      "0",     "1",      "-1",     "2",     "16",         "255",
      "3e38",  "-3e38",  "1e-45",  "1e-30", "1e300",      "-1e300",
      "100.0", "1e-300", "-1e-38", "1e20",  "4294967295", "18446744073709551615"};
  std::minstd_rand random(seed);
  const size_t at = random() % (text.size() + 1);
  const unsigned choice = random() % 8;
  if (const size_t digit = text.find_first_of("0123456789", at); choice < 3 && digit != text.npos) {
    const size_t begin = text.find_last_not_of("0123456789.e-", digit) + 1;
    text.replace(begin, text.find_first_not_of("0123456789.e+-", digit) - begin,
                 kNumbers[random() % kNumbers.size()]);
  } else if (choice == 3) {
    const size_t begin = text.rfind('\n', at) + 1;
    text.erase(begin, text.find('\n', begin) - begin);
  } else {
    const size_t size = std::min(text.size(), capacity);
    text.resize(capacity);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, capacity));
  }
  text.resize(std::min(text.size(), capacity));
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  const std::string_view input = text_of(data, size);
  std::string text(parts(input, 2)[0]);
  const std::string_view rest = input.substr(text.size());
  if (rest.size() >= capacity) return 0;
  mutate(text, capacity - rest.size(), seed);
  text += rest;
  return std::ranges::copy(text, data).out - data;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::vector<std::string_view> files = parts(text_of(data, size), 2);
  accepts([&] {
    const Recipe recipe = read_recipe(scratch_file("recipe.yaml", files[0]));
    recipe.ranges();
    accepts([&] { merge_recipes({recipe, recipe}).to_yaml(); });
    const Model model = read_model(scratch_file("model.onnx", files[1]));
    exercise(apply_recipe(recipe.with_image_options(model), recipe));
  });
  return 0;
}
