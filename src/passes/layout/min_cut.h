#pragma once

#include <cstdint>
#include <vector>

namespace octavo::passes {

// Makes many yes-or-no choices at the least total cost, as a minimum cut (by Dinic's algorithm).
class Choices {
 public:
  using Id = int32_t;

  Id add();

  // Each charges `cost` once, however many of the choices go that way.
  void charge_if_any_yes(const std::vector<Id>& choices, double cost);
  void charge_if_any_no(const std::vector<Id>& choices, double cost);

  // The answers, by Id. Of all the cheapest, it is the one with the most yeses.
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
