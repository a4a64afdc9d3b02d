// Layered graph drawing (Sugiyama, Tagawa and Toda 1981). Nodes go into rows, and a long edge gets
// a waypoint (a dummy node) in each row that it crosses. Sweeps down and up the rows then move
// every node and waypoint towards the weighted mean of its neighbours.
#include "render/graph_layout.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/error.h"

namespace octavo::drawing {
namespace {

constexpr double kRowGap = 26;
constexpr double kColumnGap = 18;

// A node weighs 1. Waypoints are light, so that lines give way and chains of nodes stay straight.
constexpr double kWaypointWeight = 1e-3;

// The budget of waypoints: a fixed part, and a part for each edge. Thousands of long edges side by
// side would need a quadratic number of them, so the longest edges are drawn straight instead.
constexpr size_t kBaseWaypoints = 50'000;
constexpr size_t kWaypointsPerEdge = 8;

// A node or a waypoint.
struct Item {
  size_t row = 0;
  double width = 0;
  double weight = 1;
  double x = 0;
  std::vector<size_t> above;
  std::vector<size_t> below;
};

class Drawing {
 public:
  Drawing(const std::vector<Size>& nodes, const std::vector<Edge>& edges)
      : nodes_(nodes), items_(nodes.size()), trunks_(nodes.size()) {
    assign_rows(edges);
    for (size_t node = 0; node < nodes.size(); ++node) {
      items_[node].width = nodes[node].width;
      trunks_[node] = {node};
    }
    max_length_ = max_routed_length(edges);
    for (const Edge& edge : edges) {
      if (length_of(edge) <= max_length_) connect(edge);
    }
    for (size_t item = 0; item < items_.size(); ++item) {
      rows_.resize(std::max(rows_.size(), items_[item].row + 1));
      rows_[items_[item].row].push_back(item);
    }
    for (int sweep = 0; sweep < 3; ++sweep) {
      const bool down = sweep % 2 == 0;
      for (size_t i = 0; i < rows_.size(); ++i)
        arrange(rows_[down ? i : rows_.size() - 1 - i], down);
    }
  }

  GraphLayout finish(const std::vector<Edge>& edges) const {
    GraphLayout layout;
    std::vector<double> tops;
    std::vector<double> bottoms;
    double left = std::numeric_limits<double>::infinity();
    for (const std::vector<size_t>& row : rows_) {
      double height = 0;
      for (const size_t item : row) {
        if (item < nodes_.size()) height = std::max(height, nodes_[item].height);
        left = std::min(left, items_[item].x - items_[item].width / 2);
      }
      tops.push_back(bottoms.empty() ? 0 : bottoms.back() + kRowGap);
      layout.size.height = bottoms.emplace_back(tops.back() + height);
    }
    for (const Item& item : items_) {
      layout.size.width = std::max(layout.size.width, item.x + item.width / 2 - left);
    }
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const Item& item = items_[node];
      layout.centres.push_back({item.x - left, tops[item.row] + nodes_[node].height / 2});
    }
    for (const Edge& edge : edges) {
      const Item& from = items_[edge.from];
      const Item& to = items_[edge.to];
      std::vector<Point>& path = layout.paths.emplace_back();
      path.push_back({from.x - left, tops[from.row] + nodes_[edge.from].height});
      const size_t end = length_of(edge) <= max_length_ ? to.row : from.row;
      for (size_t row = from.row; row < end; ++row) {
        const double x = items_[trunks_[edge.from][row - from.row]].x - left;
        if (row > from.row) extend(path, {x, tops[row]});
        extend(path, {x, bottoms[row]});
      }
      extend(path, {to.x - left, tops[to.row]});
    }
    return layout;
  }

 private:
  // Appends a point. If it continues a vertical segment, it replaces that segment's end.
  static void extend(std::vector<Point>& path, Point next) {
    const auto in_line = [&](size_t back) {
      return path.size() >= back && std::abs(path[path.size() - back].x - next.x) < 0.5;
    };
    if (in_line(1) && in_line(2)) path.pop_back();
    if (path.back().y < next.y) path.push_back(next);
  }

  // Puts each node below all its inputs, and a node without inputs just above its first reader.
  void assign_rows(std::vector<Edge> edges) {
    std::ranges::sort(edges, {}, &Edge::to);
    std::vector<size_t> first_reader(nodes_.size(), SIZE_MAX);
    for (const auto [from, to] : edges) {
      OCTAVO_ASSERT(from < to && to < nodes_.size());
      items_[to].row = std::max(items_[to].row, items_[from].row + 1);
    }
    for (const auto [from, to] : edges) {
      first_reader[from] = std::min(first_reader[from], items_[to].row);
    }
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (items_[node].row == 0 && first_reader[node] != SIZE_MAX) {
        items_[node].row = first_reader[node] - 1;
      }
    }
  }

  size_t length_of(const Edge& edge) const { return items_[edge.to].row - items_[edge.from].row; }

  size_t max_routed_length(const std::vector<Edge>& edges) const {
    std::vector<size_t> lengths;
    for (const Edge& edge : edges) lengths.push_back(length_of(edge));
    std::ranges::sort(lengths);
    size_t budget = kBaseWaypoints + kWaypointsPerEdge * edges.size();
    for (const size_t length : lengths) {
      if (length - 1 > budget) return length - 1;
      budget -= length - 1;
    }
    return SIZE_MAX;
  }

  void link(size_t upper, size_t lower) {
    items_[upper].below.push_back(lower);
    items_[lower].above.push_back(upper);
  }

  void connect(const Edge& edge) {
    std::vector<size_t>& trunk = trunks_[edge.from];
    const size_t length = length_of(edge);
    while (trunk.size() < length) {
      items_.push_back({.row = items_[edge.from].row + trunk.size(), .weight = kWaypointWeight});
      link(trunk.back(), items_.size() - 1);
      trunk.push_back(items_.size() - 1);
    }
    link(trunk[length - 1], edge.to);
  }

  // Sorts a row by the mean position of each item's neighbours, and moves each item as near to that
  // as the others allow. This is the pool-adjacent-violators algorithm: items that would overlap
  // form a pool, which goes to their weighted mean.
  void arrange(std::vector<size_t>& row, bool down) {
    for (const size_t index : row) {
      Item& item = items_[index];
      double sum = 0;
      double weights = 0;
      for (const size_t neighbour : down ? item.above : item.below) {
        sum += items_[neighbour].weight * items_[neighbour].x;
        weights += items_[neighbour].weight;
      }
      if (weights > 0) item.x = sum / weights;
    }
    // A row's only node keeps to the middle, or lopsided blocks would make the picture drift.
    const auto is_node = [&](size_t item) { return item < nodes_.size(); };
    if (std::ranges::count_if(row, is_node) == 1) items_[*std::ranges::find_if(row, is_node)].x = 0;
    std::ranges::stable_sort(row, {}, [&](size_t item) { return std::round(items_[item].x / 4); });

    struct Pool {
      size_t end;
      double weight;
      double shift;  // The offset of its items from their places in a tightly packed row.
    };
    std::vector<Pool> pools;
    std::vector<double> packed;
    double edge = 0;
    for (const size_t index : row) {
      const Item& item = items_[index];
      packed.push_back(edge + item.width / 2);
      edge += item.width + kColumnGap;
      Pool pool{packed.size(), item.weight, item.x - packed.back()};
      for (; !pools.empty() && pools.back().shift > pool.shift; pools.pop_back()) {
        pool.weight += pools.back().weight;
        pool.shift += (pools.back().shift - pool.shift) * pools.back().weight / pool.weight;
      }
      pools.push_back(pool);
    }
    size_t place = 0;
    for (const Pool& pool : pools) {
      for (; place < pool.end; ++place) items_[row[place]].x = packed[place] + pool.shift;
    }
  }

  const std::vector<Size>& nodes_;
  std::vector<Item> items_;                  // The nodes, and then the waypoints.
  std::vector<std::vector<size_t>> trunks_;  // For each node: itself, then its waypoints by row.
  std::vector<std::vector<size_t>> rows_;
  size_t max_length_ = 0;  // Edges that span more rows than this get no waypoints.
};

}  // namespace

GraphLayout lay_out(const std::vector<Size>& nodes, const std::vector<Edge>& edges) {
  return Drawing(nodes, edges).finish(edges);
}

}  // namespace octavo::drawing
