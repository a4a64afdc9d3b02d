// engine::Affine. A row is the last axis, and a task takes a block of rows from each piece in turn.

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/quantized_rows.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Affine;

class AffineKernel {
 public:
  AffineKernel(const PrepareContext& node, const Affine& op)
      : kernels_(node.cpu.kernels), input_factors_(factors_of(op.input)) {
    const int64_t count = count_of(node.outputs[0].type);
    is_flat_ = !node.has(Affine::kScales) && !node.has(Affine::kBiases) &&
               node.inputs.size() == Affine::kFirstPiece + 1;
    channels_ = is_flat_ ? 1 : node.output_shape().back();
    images_ =
        node.has(Affine::kScales) ? count_of(node.inputs[Affine::kScales]->type) / channels_ : 1;
    rows_ = count / (images_ * channels_);
    pieces_.reserve(node.inputs.size());
    for (size_t i = Affine::kFirstPiece; i < node.inputs.size(); ++i) {
      pieces_.push_back(
          {element_of(node.dtype(i)), is_flat_ ? 1 : node.inputs[i]->type.dim(-1).value()});
    }
    args_ = writing(op.output, op.clamp);
    args_.other.element = element_of(op.other.dtype());
    args_.other_factors = factors_of(op.other);
    args_.multiplies = op.multiplies;
    // Rows are contiguous within a piece, so several pieces need taller blocks to read long runs.
    const int64_t block_elements = pieces_.size() > 1 ? 32768 : 16384;
    block_rows_ = ceil_div(block_elements, channels_);
    if (!is_flat_) block_rows_ = even_piece(rows_, block_rows_);
  }

  void operator()(const KernelContext& context) const {
    const int64_t blocks = ceil_div(rows_, block_rows_);
    context.for_each(images_ * blocks, [&](int64_t task, std::byte*) {
      const int64_t row = task % blocks * block_rows_;
      run_block(context, task / blocks, task / blocks * rows_ + row,
                std::min(block_rows_, rows_ - row));
    });
  }

 private:
  struct Piece {
    kernels::Element element;
    int64_t channels;
  };

  void run_block(const KernelContext& context, int64_t image, int64_t row, int64_t rows) const {
    kernels::AffineArgs args = args_;
    if (input_factors_.offset != 0 || input_factors_.scale != 1) args.row_factors = &input_factors_;
    args.rows_alike = true;
    args.rows = is_flat_ ? 1 : rows;
    args.y.stride = channels_ * bytes_of(args.y.element);
    args.other.stride = channels_ * bytes_of(args.other.element);
    int64_t channel = 0;
    for (size_t i = 0; i < pieces_.size(); channel += pieces_[i++].channels) {
      const int64_t stride = pieces_[i].channels * bytes_of(pieces_[i].element);
      const int64_t first = row * channels_ + channel;
      args.columns = is_flat_ ? rows : pieces_[i].channels;
      args.x = {pieces_[i].element, context.input(Affine::kFirstPiece + i) + row * stride, stride};
      args.y.first = context.output() + first * bytes_of(args.y.element);
      if (const auto* scales = context.input<float>(Affine::kScales))
        args.scales = scales + image * channels_ + channel;
      if (const auto* biases = context.input<float>(Affine::kBiases))
        args.biases = biases + channel;
      if (const std::byte* other = context.input(Affine::kOther))
        args.other.first = other + first * bytes_of(args.other.element);
      kernels_.affine(args);
    }
  }

  const kernels::Kernels& kernels_;
  kernels::RowFactors input_factors_;
  kernels::AffineArgs args_;
  std::vector<Piece> pieces_;
  bool is_flat_;  // Whether channels do not matter. Each element then counts as a row.
  int64_t channels_;
  int64_t images_;  // Each has its own scales.
  int64_t rows_;    // In an image.
  int64_t block_rows_;
};

}  // namespace

std::optional<OpKernel> prepare_affine(const PrepareContext& node) {
  const int64_t count = count_of(node.outputs[0].type);
  OpKernel kernel{AffineKernel(node, *node.op.as<Affine>()), "affine", 2 * count};
  for (size_t i = Affine::kOther; i < node.inputs.size(); ++i) {
    if (node.has(i) && node.dtype(i) == node.outputs[0].type.dtype &&
        count_of(node.inputs[i]->type) == count)
      kernel.overwritable.push_back(i);
  }
  return kernel;
}

}  // namespace octavo
