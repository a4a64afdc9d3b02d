// What all searches have in common: their candidates, their findings, and the best so far.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tune/evaluator/evaluator.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

// Choices, with the reasons for which they differ from the start.
struct Candidate {
  Choices choices;
  Weights weights = Weights::kFirst;
  std::map<size_t, std::string> range_reasons;  // By group.
  std::map<size_t, std::string> layer_reasons;  // By layer of the subject.
};

struct Point {
  std::string label;
  Scores reading;
  double latency_ms = 0;
};

// A search can be stopped at any moment, by an exception from its evaluator. What is here is then
// the result.
class Search {
 public:
  Search(Evaluator& evaluator, const SearchSpace& space, const std::vector<Goal>& goals)
      : evaluator_(evaluator), space_(space), goals_(goals), best_{space.start, space.weights} {}

  Evaluator& evaluator() const { return evaluator_; }
  const SearchSpace& space() const { return space_; }
  const std::vector<Goal>& goals() const { return goals_; }

  // Scores a candidate on all samples. About `more` such are expected to follow.
  Scores measure(const Candidate& draft, double more);

  // Notes a candidate that was judged on fewer samples.
  void count_trial() { ++candidates_; }

  // Adds a point. The first one is the best so far in any case.
  void record(std::string label, const Candidate& draft, Scores reading, bool is_best);

  // Whether a reading is strictly better than the best so far. Meeting every goal counts first, and
  // then the first goal that is missed; with all of them met, the first goal's score.
  bool improves(const Scores& reading, double margin = 0) const;

  const Candidate& best() const { return best_; }
  const Scores& best_reading() const { return points_[chosen_].reading; }
  const std::vector<Point>& points() const { return points_; }
  size_t chosen() const { return chosen_; }
  int64_t candidates() const { return candidates_; }

  // Those on all samples that are done, and that are expected to follow.
  int64_t measured() const { return measured_; }
  double expected() const { return expected_; }
  double seconds_left() const { return expected_ * seconds_each_; }

  std::function<void()> on_change = [] {};  // Called once there is a best.

 private:
  Evaluator& evaluator_;
  const SearchSpace& space_;
  const std::vector<Goal>& goals_;
  Candidate best_;
  std::vector<Point> points_;
  size_t chosen_ = 0;
  int64_t candidates_ = 0;
  int64_t measured_ = 0;
  double expected_ = 1;
  double seconds_each_ = 0;
};

}  // namespace octavo::tuning
