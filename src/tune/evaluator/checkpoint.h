// Resumes an interrupted search by memoization. A search is a pure function of its evaluator's
// answers, so a new one replays the saved answers, and measures nothing a second time.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/stopwatch.h"
#include "tune/evaluator/evaluator.h"

namespace octavo::tuning {

// Forwards each distinct call to `inner` once, and remembers the answer. samples(), output_size()
// and focus() are always forwarded. evaluator.h explains the calls.
class Checkpoint : public Evaluator {
 public:
  // `job` is a hash that identifies the search, so that another search's file is refused. With no
  // path, the answers are kept in memory only.
  Checkpoint(Evaluator& inner, uint64_t job, std::string path)
      : inner_(inner), job_(job), path_(std::move(path)) {}

  // Reads the saved answers. Throws if the file is damaged, or belongs to another job.
  void load();

  // Writes the file. New answers also trigger this, at most once a second.
  void save();

  int64_t samples() const override { return inner_.samples(); }
  int64_t output_size() override { return inner_.output_size(); }
  void focus(const Choices& base) override { inner_.focus(base); }
  Scores measure(const Choices& choices, Weights weights) override;
  Doubles noise(const Choices& choices, Weights weights, int64_t count) override;
  std::vector<std::vector<LocalError>> local_errors(const std::vector<Choices>& variants,
                                                    int64_t count) override;
  std::vector<Doubles> layer_costs(const std::vector<Choices>& variants) override;
  double latency_ms(const Choices& choices) override;

 private:
  const Doubles& answer(std::string_view question, std::span<const Choices> about, int64_t count,
                        const std::function<Doubles()>& ask);

  Evaluator& inner_;
  uint64_t job_;
  std::string path_;
  std::map<uint64_t, Doubles> answers_;
  Stopwatch since_saved_;
};

}  // namespace octavo::tuning
