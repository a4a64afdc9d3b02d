#include "fuzz/file_mutators.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "fuzz/support.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace octavo::fuzz {
namespace {

using Random = std::minstd_rand;

int64_t telling_number(Random& random) {
  constexpr int64_t kEdges[] = {64,
                                65,
                                255,
                                65536,
                                1 << 30,
                                INT32_MAX,
                                INT32_MIN,
                                int64_t{1} << 40,
                                int64_t{1} << 62,
                                INT64_MAX,
                                INT64_MIN};
  if (random() % 4 == 0) return kEdges[random() % std::size(kEdges)];
  return static_cast<int64_t>(random() % 12) - 3;
}

struct Setting {
  std::string key;
  size_t start;
  size_t length;
};

bool in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.';
}

std::vector<Setting> settings_of(const std::string& text) {
  std::vector<Setting> settings;
  for (size_t at = 0; (at = text.find_first_of(":=", at)) != std::string::npos; ++at) {
    size_t key = at;
    while (key > 0 && in_word(text[key - 1])) --key;
    size_t start = std::min(text.find_first_not_of(' ', at + 1), text.size());
    size_t end = start;
    if (text[start] == '"' || text[start] == '\'') {
      end = std::min(text.find(text[start], start + 1), text.size());
      ++start;
    } else {
      while (in_word(text[end])) ++end;
    }
    settings.push_back({text.substr(key, at - key), start, end - start});
  }
  return settings;
}

void change_value(std::string& text, Random& random) {
  constexpr size_t kMaxRemembered = 512;
  static std::map<std::string, std::vector<std::string>> seen;
  const std::vector<Setting> settings = settings_of(text);
  if (settings.empty()) return;
  for (const Setting& setting : settings) {
    if (seen.size() >= kMaxRemembered && !seen.contains(setting.key)) continue;
    std::vector<std::string>& values = seen[setting.key];
    const std::string value = text.substr(setting.start, setting.length);
    if (values.size() < kMaxRemembered && std::ranges::count(values, value) == 0) {
      values.push_back(value);
    }
  }
  const Setting& setting = settings[random() % settings.size()];
  if (const auto values = seen.find(setting.key); values != seen.end()) {
    text.replace(setting.start, setting.length, values->second[random() % values->second.size()]);
  }
}

void change_number(std::string& text, Random& random) {
  std::vector<size_t> starts;
  for (size_t at = 1; at < text.size(); ++at) {
    const bool digit = std::isdigit(static_cast<unsigned char>(text[at])) != 0;
    if ((digit || text[at] == '-') && !in_word(text[at - 1])) starts.push_back(at);
  }
  if (starts.empty()) return;
  const size_t start = starts[random() % starts.size()];
  size_t end = start;
  while (in_word(text[end])) ++end;
  text.replace(start, end - start, std::to_string(telling_number(random)));
}

void drop_or_repeat_line(std::string& text, Random& random) {
  const size_t at = random() % text.size();
  const size_t start = text.rfind('\n', at) + 1;
  const std::string line = text.substr(start, text.find('\n', start) - start) + '\n';
  if (random() % 2 == 0) {
    text.erase(start, line.size());
  } else {
    text.insert(start, line);
  }
}

// Leaves the input as it is if the new one does not fit.
size_t store(const std::string& text, uint8_t* data, size_t size, size_t capacity) {
  if (text.empty() || text.size() > capacity) return size;
  std::ranges::copy(text, data);
  return text.size();
}

}  // namespace

size_t mutate_text(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  Random random(seed);
  const auto choice = random() % 10;
  if (choice == 0 || size == 0) return LLVMFuzzerMutate(data, size, capacity);
  std::string text(text_of(data, size));
  (choice < 5 ? change_number : choice < 9 ? change_value : drop_or_repeat_line)(text, random);
  return store(text, data, size, capacity);
}

size_t mutate_words(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  Random random(seed);
  if (size < sizeof(int32_t)) return LLVMFuzzerMutate(data, size, capacity);
  if (random() % 4 == 0) return std::max(size, LLVMFuzzerMutate(data, size, size));
  const auto word =
      static_cast<int32_t>(random() % 4 == 0 ? random() % 160 : telling_number(random));
  std::memcpy(data + random() % (size / sizeof word) * sizeof word, &word, sizeof word);
  return size;
}

size_t mutate_part(uint8_t* data, size_t size, size_t capacity, unsigned seed,
                   std::initializer_list<Mutator> mutators) {
  Random random(seed);
  std::string input(text_of(data, size));
  const std::vector<std::string_view> files = parts(input, mutators.size());
  size_t index = random() % 2 == 0 ? 0 : random() % files.size();
  if (files[index].empty()) index = 0;
  const std::string_view file = files[index];

  std::vector<uint8_t> bytes(file.begin(), file.end());
  bytes.resize(capacity);
  const size_t length = mutators.begin()[index](bytes.data(), file.size(), capacity, random());
  input.replace(file.data() - input.data(), file.size(), text_of(bytes.data(), length));
  return store(input, data, size, capacity);
}

}  // namespace octavo::fuzz
