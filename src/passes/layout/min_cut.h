// Makes many binary choices at the lowest total cost, by finding a minimum s-t cut with Dinic's
// maximum flow algorithm. Each choice is a vertex, and its side of the cut is its answer.
#pragma once

#include <cstdint>
#include <vector>

namespace octavo::passes {

class MinCut {
 public:
  using Id = int32_t;

  // Adds a choice.
  Id add();

  // These add `cost` to the total, once, if any of `choices` is answered yes (or no, respectively).
  void charge_if_any_yes(const std::vector<Id>& choices, double cost);
  void charge_if_any_no(const std::vector<Id>& choices, double cost);

  // Returns the answers by Id. Of all the cheapest solutions, it is the one with the most yeses.
  std::vector<bool> solve();

 private:
  // Edges come in pairs: the reverse of edge e is e ^ 1.
  struct Edge {
    Id to;
    double capacity;
  };
  static constexpr Id kYes = 0;
  static constexpr Id kNo = 1;

  void connect(Id from, Id to, double capacity);
  std::vector<int32_t> distances_to_no() const;
  void saturate(const std::vector<int32_t>& distances);

  std::vector<Edge> edges_;
  std::vector<std::vector<int32_t>> leaving_{2};
};

}  // namespace octavo::passes
