#include "kernels/headroom.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "kernels/pack.h"

namespace octavo::kernels {
namespace {

constexpr int64_t kMaxGroups = 2 * 4 * kMaxLanes;
constexpr int kLargestInput = 255;

// The weights of one block, by group: two for each column.
struct Masses {
  std::array<int16_t, kMaxGroups> total{};
  std::array<int16_t, kMaxGroups> negative{};
  std::array<int16_t, kMaxGroups> heavy_pairs{};  // Those without headroom.
};

Masses masses_of(const int8_t* block, int64_t lanes, int64_t groups) {
  Masses masses;
  for (int64_t lane = 0; lane < lanes; ++lane, block += 2 * groups) {
    for (int64_t g = 0; g < groups; ++g) {
      const int16_t a = block[2 * g];
      const int16_t b = block[2 * g + 1];
      const auto up = static_cast<int16_t>(std::max<int16_t>(a, 0) + std::max<int16_t>(b, 0));
      const auto down = static_cast<int16_t>(up - a - b);
      masses.total[g] = static_cast<int16_t>(masses.total[g] + up + down);
      masses.negative[g] = static_cast<int16_t>(masses.negative[g] + down);
      masses.heavy_pairs[g] =
          static_cast<int16_t>(masses.heavy_pairs[g] + (std::max(up, down) > kHeadroom ? 1 : 0));
    }
  }
  return masses;
}

int16_t most_mass(int64_t span) { return span > 1 ? kGroupMass : INT16_MAX; }

// About how many weights must go, and 0 exactly if none must.
int surplus(const Masses& masses, int64_t groups, int64_t span) {
  constexpr int kTypicalLargest = 64;
  const int16_t most = most_mass(span);
  int16_t count = 0;
  for (int64_t g = 0; g < groups; ++g) {
    const auto over = static_cast<uint16_t>(std::max(masses.total[g], most) - most);
    const auto weights = static_cast<int16_t>((over + kTypicalLargest - 1) / kTypicalLargest);
    count = static_cast<int16_t>(count + std::max(weights, masses.heavy_pairs[g]));
  }
  return count;
}

// Calls body(first lane, lanes) for each block. With a span of 1 any cut will do.
template <class Body>
void for_each_block(const BytePanel& panel, int64_t span, const Body& body) {
  const int64_t length = span > 1 ? span : kLongestSpan;
  for (int64_t run = 0; run < panel.depth; run += panel.run_lanes) {
    for (int64_t lane = 0; lane < panel.run_lanes; lane += length)
      body(run + lane, std::min(length, panel.run_lanes - lane));
  }
}

struct Taken {
  int32_t offset = 0;
  int8_t weight = 0;
};

// Weights of opposite signs always have headroom. One that finds no partner is paired with zero.
void add_terms(std::vector<Taken>& taken, std::vector<SparseTerm>& terms) {
  std::ranges::partition(taken, [](const Taken& each) { return each.weight < 0; });
  size_t place = 0;
  const auto put = [&](const Taken& each) {
    SparseTerm& term = place == 0 ? terms.emplace_back() : terms.back();
    term.offsets[place] = each.offset;
    term.weights[place] = each.weight;
    place = (place + 1) % 4;
  };
  for (auto first = taken.begin(), end = taken.end(); first != end;) {
    const bool paired = end - first > 1 && has_headroom(first->weight, end[-1].weight);
    const Taken one = *first++;
    put(one);
    put(paired ? *--end : Taken{one.offset, 0});
  }
}

// Takes the largest weights out of the groups that are too heavy, and keeps them by column.
class Lightener {
 public:
  Lightener(const BytePanel& panel, int64_t span) : panel_(panel), most_(most_mass(span)) {}

  void lighten(int64_t first, int64_t lanes, Masses& masses) {
    taken_.resize(panel_.columns);
    for (int64_t g = 0; g < 2 * panel_.columns; ++g) {
      for (int64_t lane = first; masses.heavy_pairs[g] > 0 && lane < first + lanes; ++lane) {
        if (!has_headroom(weight(lane, g, 0), weight(lane, g, 1))) take_largest(lane, 1, g, masses);
      }
      while (masses.total[g] > most_) take_largest(first, lanes, g, masses);
    }
  }

  Excess excess() {
    Excess result{.starts = {0}};
    for (std::vector<Taken>& column : taken_) {
      add_terms(column, result.terms);
      result.starts.push_back(static_cast<int32_t>(result.terms.size()));
    }
    if (!result.terms.empty()) result.terms.resize(result.terms.size() + kSparseLookahead);
    return result;
  }

 private:
  int8_t& weight(int64_t lane, int64_t group, int64_t member) const {
    return panel_.weights[lane * panel_.columns * kLaneBytes + 2 * group + member];
  }

  void take_largest(int64_t first, int64_t lanes, int64_t group, Masses& masses) {
    // With a weight's place in the low bits, one maximum finds both, and without a branch.
    constexpr int kPlaces = 2 * kLongestSpan;
    int best = 0;
    for (int i = 0; i < 2 * lanes; ++i)
      best = std::max(best, std::abs(weight(first + i / 2, group, i % 2)) * kPlaces + i);
    const int64_t lane = first + best % kPlaces / 2;
    const int8_t value = std::exchange(weight(lane, group, best % 2), 0);
    masses.total[group] = static_cast<int16_t>(masses.total[group] - std::abs(value));
    masses.negative[group] = static_cast<int16_t>(masses.negative[group] + std::min<int>(value, 0));

    const int64_t input = lane * kLaneBytes + group % 2 * 2 + best % 2;
    taken_[group / 2].push_back({static_cast<int32_t>(input * kSparseRows), value});
  }

  BytePanel panel_;
  int16_t most_;
  std::vector<std::vector<Taken>> taken_;
};

void write_offsets(const Masses& masses, int64_t columns, std::byte* to, uint32_t* initial) {
  std::array<int16_t, kMaxGroups> offsets;
  // The least sum that a group can give lands on the least word.
  for (int64_t g = 0; g < 2 * columns; ++g)
    offsets[g] = static_cast<int16_t>(INT16_MIN + kLargestInput * masses.negative[g]);
  for (int64_t c = 0; c < columns; ++c) initial[c] -= offsets[2 * c] + offsets[2 * c + 1];
  std::memcpy(to, offsets.data(), columns * kLaneBytes);
}

}  // namespace

int64_t lanes_with_offsets(int64_t run_lanes, int64_t span) {
  return run_lanes + (span > 1 ? ceil_div(run_lanes, span) : 0);
}

Excess fit_panel(const BytePanel& panel, int64_t span, std::byte* to, uint32_t* initial) {
  const int64_t stride = panel.columns * kLaneBytes;
  Lightener lightener(panel, span);
  for_each_block(panel, span, [&](int64_t first, int64_t lanes) {
    const int8_t* block = panel.weights + first * stride;
    Masses masses = masses_of(block, lanes, 2 * panel.columns);
    if (surplus(masses, 2 * panel.columns, span) > 0) lightener.lighten(first, lanes, masses);
    if (span > 1) write_offsets(masses, panel.columns, std::exchange(to, to + stride), initial);
    std::memcpy(std::exchange(to, to + lanes * stride), block, lanes * stride);
  });
  return lightener.excess();
}

double headroom_cost(const BytePanel& panel, int64_t span, int64_t panels, bool one_row) {
  // Cycles for a full tile, as measured on AMD's Zen 3 and Zen 4. kExcessWeight and kOneRow are
  // estimates.
  constexpr double kPairLane = 12.4;
  constexpr double kSpanLane = 7.9;
  constexpr double kWidening = 9;
  constexpr double kExcessWeight = 0.4;
  constexpr double kExcessPanel = 48;
  constexpr double kTransposedLane = 5;  // Once for all the panels.
  constexpr double kOneRow = 18;  // The second pass takes as long for it as for a vector of them.
  double weights = 0;
  for_each_block(panel, span, [&](int64_t first, int64_t lanes) {
    const int8_t* block = panel.weights + first * panel.columns * kLaneBytes;
    weights += surplus(masses_of(block, lanes, 2 * panel.columns), 2 * panel.columns, span);
  });
  const double widenings =
      static_cast<double>(ceil_div(panel.run_lanes, span)) / static_cast<double>(panel.run_lanes);
  const double lane = span == 1 ? kPairLane : kSpanLane + kWidening * widenings;
  if (weights == 0) return lane;
  if (panel.depth > INT32_MAX / kLaneBytes / kSparseRows) return HUGE_VAL;  // Beyond the offsets.
  const double second_pass =
      kTransposedLane / static_cast<double>(panels) +
      (kExcessPanel + kExcessWeight * weights) / static_cast<double>(panel.depth);
  return lane + (one_row ? kOneRow : 1) * second_pass;
}

}  // namespace octavo::kernels
