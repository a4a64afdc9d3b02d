#include "runtime/cpu/conv/gemm_weights.h"

#include <algorithm>
#include <array>

#include "runtime/cpu/conv/panel_writer.h"

namespace octavo {
namespace {

using kernels::Dot;
using kernels::kLaneBytes;

// A span of 2 widens too often to gain anything.
constexpr std::array<int64_t, 3> kSpans = {1, 4, kernels::kLongestSpan};

// Taps along the width are next to each other in memory, unless groups or dilation part them.
int64_t adjacent_taps(const LayerGeometry& g) {
  return g.groups == 1 && g.width.dilation == 1 ? g.width.kernel : 1;
}

GemmWeights pack_plainly(const PrepareContext& binding, const LayerGeometry& g,
                         const LayerWeights& weights) {
  const DType dtype = weights.values.dtype();
  const Dot dot = !g.integer ? Dot::kFloat : dtype == DType::kInt8 ? Dot::kBytes : Dot::kWords;
  PanelWriter writer(binding.kernels, weights, g, adjacent_taps(g));
  const kernels::PanelLayout& layout = writer.layout();
  GemmWeights packed{{binding, g, weights}, dot,   1, writer.taps_per_run(),
                     writer.run_lanes(),    layout};
  packed.panels = binding.cache.allocate(g.groups * layout.bytes());
  for (int64_t group = 0; group < g.groups; ++group) {
    for (int64_t panel = 0; panel < layout.panels(); ++panel) {
      writer.write(group, panel,
                   packed.panels.get() + group * layout.bytes() + layout.offset(panel));
    }
  }
  return packed;
}

class HeadroomPacker {
 public:
  HeadroomPacker(const PrepareContext& binding, const LayerGeometry& g, const LayerWeights& weights)
      : binding_(binding),
        g_(g),
        weights_(weights),
        writer_(binding.kernels, weights, g, adjacent_taps(g)),
        panels_(writer_.layout().panels()),
        buffer_(writer_.layout().depth() * binding.kernels.panel_columns * kLaneBytes) {}

  // The span that is fastest on a few of the panels, or 0 if widening beats them all. All give the
  // same sums, so the shape that comes first may decide for the later ones.
  int64_t best_span() {
    constexpr int64_t kTrials = 3;
    const int64_t trials = std::min(kTrials, g_.groups * panels_);
    std::array<double, kernels::kLongestSpan + 1> costs{};
    for (int64_t trial = 0; trial < trials; ++trial) {
      const int64_t index = g_.groups * panels_ * trial / trials;
      load(index);
      costs[0] += kernels::kWordsCost;
      for (const int64_t span : kSpans)
        costs[span] += kernels::headroom_cost(panel(index, span), span, panels_, g_.pixels() == 1);
    }
    int64_t best = 0;
    for (const int64_t span : kSpans) best = costs[span] < costs[best] ? span : best;
    return best;
  }

  GemmWeights pack(int64_t span) {
    const int64_t taps = taps_per_run(span);
    const int64_t lanes = run_lanes(span);
    const kernels::PanelLayout layout(
        binding_.kernels, g_.taps() / taps * kernels::lanes_with_offsets(lanes, span), g_.outputs);
    GemmWeights packed{{binding_, g_, weights_}, Dot::kBytesHeadroom, span, taps, lanes, layout};
    packed.panels = binding_.cache.allocate(g_.groups * layout.bytes());
    for (int64_t index = 0; index < g_.groups * panels_; ++index) {
      const int64_t group = index / panels_;
      load(index);
      // The padding's offsets must not reach the next group's channels.
      std::vector<uint32_t> shifts(binding_.kernels.panel_columns);
      kernels::Excess excess = kernels::fit_panel(
          panel(index, span), span,
          packed.panels.get() + group * layout.bytes() + layout.offset(index % panels_),
          shifts.data());
      if (!excess.terms.empty()) {
        packed.excess.resize(g_.groups * panels_);
        packed.excess[index] = std::move(excess);
      }
      shifts.resize(layout.columns(index % panels_));
      packed.ends.shift(group * g_.outputs + layout.first_column(index % panels_), shifts);
    }
    return packed;
  }

 private:
  // Blocks start anew at each tap, where taps are whole lanes.
  int64_t taps_per_run(int64_t span) const {
    return span > 1 && g_.inputs % kLaneBytes == 0 ? 1 : writer_.taps_per_run();
  }
  int64_t run_lanes(int64_t span) const {
    return ceil_div(taps_per_run(span) * g_.inputs, kLaneBytes);
  }

  void load(int64_t index) {
    writer_.write(index / panels_, index % panels_, reinterpret_cast<std::byte*>(buffer_.data()));
  }
  kernels::BytePanel panel(int64_t index, int64_t span) {
    const kernels::PanelLayout& layout = writer_.layout();
    return {buffer_.data(), layout.depth(), layout.padded_columns(index % panels_),
            run_lanes(span)};
  }

  const PrepareContext& binding_;
  const LayerGeometry& g_;
  const LayerWeights& weights_;
  PanelWriter writer_;
  int64_t panels_;
  std::vector<int8_t> buffer_;
};

}  // namespace

std::string_view GemmWeights::kernel_name() const {
  if (dot == Dot::kWords) return "gemm-words";
  if (dot != Dot::kBytesHeadroom) return "gemm";
  if (!excess.empty()) return "gemm-excess";
  return span == 1 ? "gemm-headroom" : span == 4 ? "gemm-span4" : "gemm-span8";
}

GemmWeights pack_gemm_weights(const PrepareContext& binding, const LayerGeometry& geometry) {
  LayerWeights weights = weights_of(binding, geometry);
  if (weights.values.dtype() == DType::kInt8 && binding.kernels.gains_from_headroom) {
    HeadroomPacker packer(binding, geometry, weights);
    if (const int64_t span = packer.best_span(); span > 0) return packer.pack(span);
    weights.values = as_words(weights.values);
  }
  return pack_plainly(binding, geometry, weights);
}

}  // namespace octavo
