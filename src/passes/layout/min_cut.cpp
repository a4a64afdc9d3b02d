#include "passes/layout/min_cut.h"

#include <algorithm>
#include <limits>

namespace octavo::passes {
namespace {

constexpr double kUncuttable = std::numeric_limits<double>::infinity();

}  // namespace

MinCut::Id MinCut::add() {
  leaving_.emplace_back();
  return static_cast<Id>(leaving_.size() - 1);
}

void MinCut::connect(Id from, Id to, double capacity) {
  leaving_[from].push_back(static_cast<int32_t>(edges_.size()));
  edges_.push_back({to, capacity});
  leaving_[to].push_back(static_cast<int32_t>(edges_.size()));
  edges_.push_back({from, 0});
}

void MinCut::charge_if_any_yes(const std::vector<Id>& choices, double cost) {
  if (choices.empty()) return;
  const Id any = add();
  for (const Id choice : choices) connect(choice, any, kUncuttable);
  connect(any, kNo, cost);
}

void MinCut::charge_if_any_no(const std::vector<Id>& choices, double cost) {
  if (choices.empty()) return;
  const Id all = add();
  connect(kYes, all, cost);
  for (const Id choice : choices) connect(all, choice, kUncuttable);
}

// Breadth-first distances to the sink in the residual graph, or -1 where there is no path.
std::vector<int32_t> MinCut::distances_to_no() const {
  std::vector<int32_t> distances(leaving_.size(), -1);
  distances[kNo] = 0;
  std::vector<Id> queue = {kNo};
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const int32_t edge : leaving_[queue[i]]) {
      const Id from = edges_[edge].to;
      if (distances[from] >= 0 || edges_[edge ^ 1].capacity <= 0) continue;
      distances[from] = distances[queue[i]] + 1;
      queue.push_back(from);
    }
  }
  return distances;
}

// Finds a blocking flow: augments along shortest paths until none is left.
void MinCut::saturate(const std::vector<int32_t>& distances) {
  std::vector<size_t> tried(leaving_.size());
  std::vector<int32_t> path;
  while (true) {
    const Id at = path.empty() ? kYes : edges_[path.back()].to;
    if (at == kNo) {
      double flow = kUncuttable;
      for (const int32_t edge : path) flow = std::min(flow, edges_[edge].capacity);
      for (const int32_t edge : path) {
        edges_[edge].capacity -= flow;
        edges_[edge ^ 1].capacity += flow;
      }
      path.clear();
    } else if (tried[at] == leaving_[at].size()) {
      if (path.empty()) return;
      ++tried[edges_[path.back() ^ 1].to];
      path.pop_back();
    } else if (const int32_t edge = leaving_[at][tried[at]];
               edges_[edge].capacity > 0 && distances[edges_[edge].to] == distances[at] - 1) {
      path.push_back(edge);
    } else {
      ++tried[at];
    }
  }
}

std::vector<bool> MinCut::solve() {
  std::vector<int32_t> distances = distances_to_no();
  for (; distances[kYes] >= 0; distances = distances_to_no()) saturate(distances);
  std::vector<bool> answers(distances.size());
  for (size_t i = 0; i < answers.size(); ++i) answers[i] = distances[i] < 0;
  return answers;
}

}  // namespace octavo::passes
