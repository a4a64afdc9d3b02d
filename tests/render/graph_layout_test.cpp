#include "render/graph_layout.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace octavo::drawing {
namespace {

// Whether a box of size `probe` at `point` reaches into the node.
bool hits(Point centre, Size size, Point point, Size probe = {}) {
  constexpr double kRounding = 1e-6;
  return 2 * std::abs(point.x - centre.x) < size.width + probe.width - kRounding &&
         2 * std::abs(point.y - centre.y) < size.height + probe.height - kRounding;
}

void expect_clear(const std::vector<Size>& sizes, const GraphLayout& layout, size_t node) {
  const Point centre = layout.centres[node];
  EXPECT_GE(centre.x - sizes[node].width / 2, -1e-6);
  EXPECT_LE(centre.x + sizes[node].width / 2, layout.size.width + 1e-6);
  for (size_t other = 0; other < node; ++other) {
    EXPECT_FALSE(hits(centre, sizes[node], layout.centres[other], sizes[other]));
  }
  for (const std::vector<Point>& path : layout.paths) {
    for (size_t i = 1; i < path.size(); ++i) {
      const Point middle = {(path[i - 1].x + path[i].x) / 2, (path[i - 1].y + path[i].y) / 2};
      const Size extent = {std::abs(path[i].x - path[i - 1].x), path[i].y - path[i - 1].y};
      EXPECT_FALSE(hits(centre, sizes[node], middle, extent));
    }
  }
}

TEST(GraphLayout, KeepsNodesApartAndLeadsEdgesRoundThem) {
  std::mt19937 random(1);
  for (size_t count = 0; count < 40; ++count) {
    std::vector<Size> sizes;
    std::vector<Edge> edges;
    for (size_t node = 0; node < count; ++node) {
      sizes.push_back({static_cast<double>(20 + random() % 99), random() % 2 == 0 ? 20.0 : 50.0});
      for (size_t i = random() % 3; i > 0 && node > 0; --i)
        edges.push_back({random() % node, node});
    }
    const GraphLayout layout = lay_out(sizes, edges);
    for (size_t node = 0; node < count; ++node) expect_clear(sizes, layout, node);
    for (size_t i = 0; i < edges.size(); ++i) {
      const auto [from, to] = edges[i];
      EXPECT_DOUBLE_EQ(layout.paths[i].front().y, layout.centres[from].y + sizes[from].height / 2);
      EXPECT_DOUBLE_EQ(layout.paths[i].back().y, layout.centres[to].y - sizes[to].height / 2);
      EXPECT_DOUBLE_EQ(layout.paths[i].back().x, layout.centres[to].x);
    }
  }
}

TEST(GraphLayout, KeepsAResidualChainStraight) {
  std::vector<Edge> edges;
  for (size_t node = 1; node < 31; ++node) {
    edges.push_back({node - 1, node});
    if (node % 3 == 0) edges.push_back({node - 3, node});
  }
  const GraphLayout layout = lay_out(std::vector<Size>(31, {200, 40}), edges);
  for (const Point centre : layout.centres) EXPECT_NEAR(centre.x, layout.centres[0].x, 5);
}

}  // namespace
}  // namespace octavo::drawing
