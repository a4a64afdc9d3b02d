// The state that all search strategies share: the candidates scored so far, and the best of them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tune/evaluator/evaluator.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

// One way to quantize the model, with the reasons why it differs from SearchSpace::start.
struct Candidate {
  Choices choices;
  Weights weights = Weights::kInitial;
  std::map<size_t, std::string> range_reasons;  // By index into SearchSpace::groups.
  std::map<size_t, std::string> layer_reasons;  // By index into SearchSpace::layers.
};

// A scored candidate, as a point on the plot of accuracy against latency.
struct Point {
  std::string label;
  Scores scores;
  double latency_ms = 0;
};

// The evaluator may stop a search at any moment by throwing. best() is then the result.
class Search {
 public:
  Search(Evaluator& evaluator, const SearchSpace& space, const std::vector<Goal>& goals)
      : evaluator_(evaluator), space_(space), goals_(goals), best_{space.start, space.weights} {}

  Evaluator& evaluator() const { return evaluator_; }
  const SearchSpace& space() const { return space_; }
  const std::vector<Goal>& goals() const { return goals_; }

  // Scores a candidate on all samples. About `remaining` more calls are expected to follow.
  Scores measure(const Candidate& candidate, double remaining);

  // Counts a candidate that was judged on fewer samples.
  void count_trial() { ++candidates_; }

  // Measures the latency and adds a point. It becomes the best if `is_best`, or if it is the first.
  void record(std::string label, const Candidate& candidate, Scores scores, bool is_best);

  // Whether `scores` beat the best so far: by the number of goals met before the first miss, then
  // by the shortfall in that missed goal, or in the first goal if all are met. `sigmas` is a safety
  // margin in standard errors (Goal::shortfall()).
  bool improves(const Scores& scores, double sigmas = 0) const;

  const Candidate& best() const { return best_; }
  const Scores& best_scores() const { return points_[chosen_].scores; }
  const std::vector<Point>& points() const { return points_; }
  size_t chosen() const { return chosen_; }           // The index of the best in points().
  int64_t candidates() const { return candidates_; }  // Calls of measure() and count_trial().

  // The calls of measure() that are done, and those that are expected to follow.
  int64_t measured() const { return measured_; }
  double expected() const { return expected_; }
  double seconds_left() const { return expected_ * seconds_each_; }

  std::function<void()> on_change = [] {};  // Called on any progress, once there is a best.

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

// Lists how `candidate` differs from `space.start`, in the words that the user is shown: first its
// layers, then its activation ranges.
std::vector<TuneChange> list_changes(const SearchSpace& space, const Candidate& candidate);

}  // namespace octavo::tuning
