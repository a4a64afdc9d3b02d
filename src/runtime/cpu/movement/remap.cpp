// Gather, Pad and nearest-neighbour Resize: copies that are steered by lists of indices.

#include "runtime/cpu/movement/remap.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "runtime/cpu/op_kernels.h"

namespace octavo {
namespace {

// Copies the items row[sources[i]], of `bytes` each, to `to`. An index of -1 takes `filler`.
template <int64_t kBytes>
void pick_items(const std::byte* row, std::span<const int64_t> sources, int64_t bytes,
                const std::byte* filler, std::byte* to) {
  const int64_t size = kBytes > 0 ? kBytes : bytes;
  for (const int64_t source : sources) {
    std::memcpy(to, source < 0 ? filler : row + source * size, size);
    to += size;
  }
}

auto picker(int64_t bytes) {
  return bytes == 1 ? pick_items<1> : bytes == 4 ? pick_items<4> : pick_items<0>;
}

// A Gather of single bytes by constant indices, within rows of at least 16.
OpKernel shuffle_bytes(const kernels::Kernels& kernels, int64_t rows, int64_t extent,
                       Ints sources) {
  constexpr int64_t kPiece = sizeof(kernels::ShufflePiece::sources);
  const int64_t count = std::ssize(sources);
  std::vector<kernels::ShufflePiece> pieces;
  // The last pieces overlap those before them, rather than reach beyond the row.
  for (int64_t piece = 0; piece < count; piece += kPiece) {
    const int64_t to = std::min(piece, count - kPiece);
    Ints wanted(&sources[to], &sources[to] + kPiece);
    for (int64_t lowest; (lowest = std::ranges::min(wanted)) < extent;) {
      const int64_t from = std::min(lowest, extent - kPiece);
      kernels::ShufflePiece& pick = pieces.emplace_back();
      pick.from = static_cast<int32_t>(from);
      pick.to = static_cast<int32_t>(to);
      for (int64_t i = 0; i < kPiece; ++i) {
        const bool covered = wanted[i] < from + kPiece;
        pick.sources[i] = covered ? std::exchange(wanted[i], extent) - from : 128;
      }
    }
  }
  const auto run = [=, &kernels, pieces = std::move(pieces)](const KernelContext& context) {
    context.for_ranges(rows, count, [&](int64_t begin, int64_t end, std::byte*) {
      kernels.shuffle_bytes({pieces.data(), std::ssize(pieces), end - begin,
                             context.input(0) + begin * extent, extent,
                             context.output() + begin * count, count});
    });
  };
  return {run, "shuffle"};
}

// Returns the input index that Pad reads for index `i`, or -1 for the constant.
int64_t padded_source(const std::string& mode, int64_t i, int64_t size) {
  if (i >= 0 && i < size) return i;
  if (mode == "constant") return -1;
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(i, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (i % period + period) % period;
  return phase < size ? phase : period - phase;
}

}  // namespace

OpKernel remap_kernel(const PrepareContext& node, std::vector<Ints> sources, const Tensor& filler) {
  const Shape x = node.shape(0);
  const auto size = element_bytes(node.dtype(0));
  // The unchanged trailing axes make up one item, which is copied as a whole.
  while (sources.size() > 1 && sources.back().empty()) sources.pop_back();
  Ints strides = strides_of(x);
  int64_t rows = 1;
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (sources[axis].empty()) sources[axis] = iota(x[axis]);
    if (axis + 1 < sources.size()) rows *= std::ssize(sources[axis]);
    strides[axis] *= size;
  }
  const int64_t item_bytes = strides[sources.size() - 1];
  std::vector<std::byte> filled(filler ? item_bytes : 0);
  for (size_t i = 0; i < filled.size(); ++i) filled[i] = filler.bytes()[i % size];
  const auto run = [=, sources = std::move(sources),
                    pick = picker(item_bytes)](const KernelContext& context) {
    const int64_t row_bytes = std::ssize(sources.back()) * item_bytes;
    context.for_ranges(rows, row_bytes, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t row = begin; row < end; ++row) {
        int64_t offset = 0;
        bool outside = false;
        for (int64_t axis = std::ssize(sources) - 2, rest = row; axis >= 0;
             rest /= std::ssize(sources[axis--])) {
          const int64_t source = sources[axis][rest % std::ssize(sources[axis])];
          outside = outside || source < 0;
          offset += source * strides[axis];
        }
        std::byte* to = context.output() + row * row_bytes;
        if (!outside)
          pick(context.input(0) + offset, sources.back(), item_bytes, filled.data(), to);
        for (int64_t at = 0; outside && at < row_bytes; at += item_bytes)
          std::ranges::copy(filled, to + at);
      }
    });
  };
  return {run, "remap"};
}

std::optional<OpKernel> prepare_pad(const PrepareContext& node) {
  const Shape x = node.shape(0);
  if (!node.constant_from(1) || x.empty() || element_count(x) == 0) return std::nullopt;
  const std::string& mode = node.op.as<ops::Pad>()->mode;
  const Ints pads = to_ints(node.constant(1));
  if (mode != "constant" && std::ranges::any_of(pads, [](int64_t pad) { return pad < 0; }))
    return std::nullopt;
  const Ints axes = node.has(3) ? to_ints(node.constant(3)) : iota(std::ssize(x));
  const Shape y = node.output_shape();
  std::vector<Ints> sources(x.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], std::ssize(x));
    if (pads[i] == 0 && y[axis] == x[axis]) continue;
    for (int64_t at = 0; at < y[axis]; ++at)
      sources[axis].push_back(padded_source(mode, at - pads[i], x[axis]));
  }
  const Tensor value = node.constant(2);
  return remap_kernel(node, std::move(sources),
                      value.size() == 1 ? cast(value, node.dtype(0)) : Tensor(node.dtype(0), {}));
}

std::optional<OpKernel> prepare_gather(const PrepareContext& node) {
  const Shape x = node.shape(0);
  const int64_t axis = normalize_axis(node.op.as<ops::Gather>()->axis, std::ssize(x));
  const bool wide = node.dtype(1) == DType::kInt64;
  if (!wide && node.dtype(1) != DType::kInt32) return std::nullopt;
  const int64_t outer = element_count(x, 0, axis);
  const int64_t extent = x[axis];
  const int64_t count = element_count(node.shape(1));
  const int64_t item_bytes =
      element_count(x, axis + 1, std::ssize(x)) * element_bytes(node.dtype(0));
  if (item_bytes <= 4 && std::min(extent, count) * item_bytes >= 16 && node.constant(1) &&
      (item_bytes == 1 || count <= outer * 16)) {
    Ints sources;
    for (const int64_t index : to_ints(node.constant(1))) {
      // An index that is out of range stays so, and is reported in the run.
      const int64_t source = std::clamp(index < 0 ? index + extent : index, int64_t{-1}, extent);
      for (int64_t i = 0; i < item_bytes; ++i) sources.push_back(source * item_bytes + i);
    }
    if (std::ranges::min(sources) >= 0 && std::ranges::max(sources) < extent * item_bytes)
      return shuffle_bytes(node.cpu.kernels, outer, extent * item_bytes, std::move(sources));
  }
  const auto run = [=, pick = picker(item_bytes)](const KernelContext& context) {
    const std::span sources(reinterpret_cast<int64_t*>(context.shared_scratch), count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = wide ? context.input<int64_t>(1)[i] : context.input<int32_t>(1)[i];
      if (index < -extent || index >= extent) {
        fail("index {} is out of range for an axis of {}; check the input's values", index, extent);
      }
      sources[i] = index < 0 ? index + extent : index;
    }
    context.for_ranges(outer, count * item_bytes, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t row = begin; row < end; ++row) {
        pick(context.input(0) + row * extent * item_bytes, sources, item_bytes, nullptr,
             context.output() + row * count * item_bytes);
      }
    });
  };
  return OpKernel{.run = run,
                  .kernel = "gather",
                  .shared_scratch = count * static_cast<int64_t>(sizeof(int64_t))};
}

}  // namespace octavo
