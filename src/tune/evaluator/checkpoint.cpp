// The file is text: a line with the format's name and version, one with the job, one for each
// answer, and one with a fingerprint of all the others.
#include "tune/evaluator/checkpoint.h"

#include <cstring>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/text.h"
#include "tune/evaluator/fingerprint.h"

namespace octavo::tuning {
namespace {

constexpr std::string_view kHeading = "octavo tuning checkpoint 1\n";
constexpr double kSecondsBetweenSaves = 1;

std::string job_line(uint64_t job) { return fmt::format("job {}\n", job); }

std::string last_line(std::string_view others) {
  Fingerprint hash;
  hash.add(others);
  return fmt::format("end {:020}\n", hash.value());
}

std::string about_weights(std::string_view question, Weights weights) {
  return fmt::format("{} {}", question, static_cast<int>(weights));
}

// These two convert between rows of structs that hold only doubles, and a flat list of doubles.
template <class T>
Doubles flattened(const std::vector<std::vector<T>>& rows) {
  Doubles numbers;
  for (const auto& row : rows) {
    const size_t size = numbers.size();
    numbers.resize(size + row.size() * sizeof(T) / sizeof(double));
    if (!row.empty()) std::memcpy(&numbers[size], row.data(), row.size() * sizeof(T));
  }
  return numbers;
}

template <class T>
std::vector<std::vector<T>> rows_of(const Doubles& numbers, size_t count) {
  const size_t length = numbers.size() / count;
  std::vector rows(count, std::vector<T>(length * sizeof(double) / sizeof(T)));
  for (size_t i = 0; i < count && length > 0; ++i)
    std::memcpy(static_cast<void*>(rows[i].data()), &numbers[i * length], length * sizeof(double));
  return rows;
}

}  // namespace

void Checkpoint::load() {
  constexpr std::string_view kRemedy = "leave out `resume` to start afresh";
  const MappedFile file(path_);
  std::string_view text = file.text();
  if (!text.starts_with(kHeading))
    fail("{}: this is not a checkpoint of this version of Octavo; {}", path_, kRemedy);
  text.remove_suffix(last_line("").size());
  if (!file.text().ends_with(last_line(text)))
    fail("{}: the checkpoint is damaged; {}", path_, kRemedy);
  if (!text.substr(kHeading.size()).starts_with(job_line(job_))) {
    fail(
        "{}: the checkpoint is of another model, other samples, another metric or other settings "
        "for quantizing; repeat the earlier command, or {}",
        path_, kRemedy);
  }
  text.remove_prefix(kHeading.size() + job_line(job_).size());
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::vector<std::string_view> words = split(line, ' ');
    Doubles& numbers = answers_[decode_number<uint64_t>(words[0]).value_or(0)];
    for (size_t i = 1; i < words.size(); ++i)
      numbers.push_back(decode_number<double>(words[i]).value_or(0));
  }
}

void Checkpoint::save() {
  if (path_.empty()) return;
  std::string text = std::string(kHeading) + job_line(job_);
  for (const auto& [key, numbers] : answers_) {
    text += std::to_string(key);
    for (const double number : numbers) text += fmt::format(" {}", number);
    text += '\n';
  }
  write_file(path_, text + last_line(text));
  since_saved_ = {};
}

const Doubles& Checkpoint::answer(std::string_view question, std::span<const Choices> about,
                                  int64_t count, const std::function<Doubles()>& ask) {
  Fingerprint key;
  key.add(question);
  key.add(count);
  for (const Choices& choices : about) key.add(fingerprint_of(choices));
  if (!answers_.contains(key.value())) {
    answers_.emplace(key.value(), ask());
    if (since_saved_.seconds() >= kSecondsBetweenSaves) save();
  }
  return answers_.at(key.value());
}

// Existing checkpoints have hashed the word "reading" into their keys.
Scores Checkpoint::measure(const Choices& choices, Weights weights) {
  const auto ask = [&] { return flattened<Comparison>({inner_.measure(choices, weights)}); };
  return rows_of<Comparison>(answer(about_weights("reading", weights), {&choices, 1}, 0, ask),
                             1)[0];
}

Doubles Checkpoint::noise(const Choices& choices, Weights weights, int64_t count) {
  return answer(about_weights("noise", weights), {&choices, 1}, count,
                [&] { return inner_.noise(choices, weights, count); });
}

std::vector<std::vector<LocalError>> Checkpoint::local_errors(const std::vector<Choices>& variants,
                                                              int64_t count) {
  const auto ask = [&] { return flattened(inner_.local_errors(variants, count)); };
  return rows_of<LocalError>(answer("local errors", variants, count, ask), variants.size());
}

std::vector<Doubles> Checkpoint::layer_costs(const std::vector<Choices>& variants) {
  const auto ask = [&] { return flattened(inner_.layer_costs(variants)); };
  return rows_of<double>(answer("costs", variants, 0, ask), variants.size());
}

double Checkpoint::latency_ms(const Choices& choices) {
  return answer("latency", {&choices, 1}, 0,
                [&] { return Doubles{inner_.latency_ms(choices)}; })[0];
}

}  // namespace octavo::tuning
