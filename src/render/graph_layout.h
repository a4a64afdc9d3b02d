// Lays out a directed acyclic graph for drawing: places a box for each node, and routes a line for
// each edge, from top to bottom. The origin is at the top left.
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

// The nodes are numbered in topological order, so from < to.
struct Edge {
  size_t from = 0;
  size_t to = 0;
};

struct GraphLayout {
  std::vector<Point> centres;  // The centre of each node.

  // The points of each edge, from the bottom of one node to the top of the other. A path goes round
  // all other nodes, and the long edges from one node run together as far as they can. In a huge
  // graph, the longest edges are drawn straight instead, and may cross nodes.
  std::vector<std::vector<Point>> paths;

  Size size;  // The size of the whole drawing.
};

GraphLayout lay_out(const std::vector<Size>& nodes, const std::vector<Edge>& edges);

}  // namespace octavo::drawing
