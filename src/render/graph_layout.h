// Placing the boxes and lines of a network's picture, from top to bottom.
#pragma once

#include <cstddef>
#include <vector>

namespace octavo::drawing {

struct Point {
  double x = 0;
  double y = 0;
};

struct Size {
  double width = 0;
  double height = 0;
};

struct Edge {
  size_t from = 0;
  size_t to = 0;  // A later node.
};

struct GraphLayout {
  std::vector<Point> centres;  // Of the nodes.

  // For each edge, from the bottom of one node to the top of the other, round all others. Long
  // edges from one node run together as far as they can.
  std::vector<std::vector<Point>> paths;

  Size size;  // Everything lies between the origin and this.
};

GraphLayout lay_out(const std::vector<Size>& nodes, const std::vector<Edge>& edges);

}  // namespace octavo::drawing
