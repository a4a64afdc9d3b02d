// Runs a chain of elementwise functions block by block, so that what passes between them stays in
// the first-level cache. A block is a few whole rows of the last axis, or part of one.

#include <algorithm>

#include "runtime/cpu/op_kernels.h"
#include "runtime/cpu/strided_walk.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using kernels::Element;

constexpr int64_t kBlockFloats = 1024;

class FusedElementwiseKernel {
 public:
  explicit FusedElementwiseKernel(const PrepareContext& node)
      : kernels_(node.cpu.kernels), walk_{node.output_shape()} {
    const engine::FusedElementwise& op = *node.op.as<engine::FusedElementwise>();
    walk_.strides.reserve(node.inputs.size());
    inputs_.reserve(node.inputs.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      walk_.strides.push_back(broadcast_strides(node.shape(i), walk_.shape));
      inputs_.push_back({element_of(node.dtype(i)), op.inputs[i].scale,
                         static_cast<int32_t>(op.inputs[i].zero_point)});
    }
    output_ = {element_of(op.output.dtype()), op.output.scale,
               static_cast<int32_t>(op.output.zero_point)};
    functions_ = op.functions;
    // An error of a quarter of the output's scale is lost in the rounding. A chain of bytes
    // stays exact, because it is run only once, to fill a lookup table.
    if (!functions_.empty() && output_.element != Element::kFloat &&
        functions_.back().unary.function == kernels::Unary::kSigmoid &&
        kernels::kApproxError <= output_.scale / 4 &&
        std::ranges::all_of(inputs_,
                            [](const Format& input) { return input.element == Element::kFloat; }))
      functions_.back().unary.function = kernels::Unary::kApproxSigmoid;
    walk_.simplify(2);
    columns_ = walk_.shape.back();
    rows_ = walk_.shape[walk_.shape.size() - 2];
    block_columns_ = std::min(columns_, kBlockFloats);
    block_rows_ = std::min(rows_, kBlockFloats / block_columns_);
    buffers_at_ = scratch_.reserve(registers() * kBlockFloats * kFloatBytes);
    registers_at_ = scratch_.reserve(registers() * static_cast<int64_t>(sizeof(Register)));
  }

  int64_t scratch_bytes() const { return scratch_.size(); }

  void operator()(const KernelContext& context) const {
    const int64_t across = ceil_div(columns_, block_columns_);
    const int64_t down = ceil_div(rows_, block_rows_);
    const int64_t planes = element_count(walk_.shape) / (rows_ * columns_);
    const int64_t block_bytes = block_rows_ * block_columns_ * kFloatBytes;
    context.for_ranges(
        planes * down * across, block_bytes, [&](int64_t begin, int64_t end, std::byte* scratch) {
          auto* file = reinterpret_cast<Register*>(scratch + registers_at_);
          for (int64_t i = 0; i < registers(); ++i) {
            file[i] = {reinterpret_cast<float*>(scratch + buffers_at_) + i * kBlockFloats};
          }
          for (int64_t index = begin; index < end; ++index) {
            const int64_t row = index / across % down * block_rows_;
            const int64_t column = index % across * block_columns_;
            run_block(context,
                      {index / (across * down), row, column, std::min(block_rows_, rows_ - row),
                       std::min(block_columns_, columns_ - column)},
                      file);
          }
        });
  }

 private:
  struct Format {
    Element element;
    float scale;
    int32_t zero_point;
  };

  struct Register {
    float* buffer;
    const float* values = nullptr;
    bool is_scalar = false;  // One value is broadcast to the whole block.
    int64_t tiled = -1;      // The offset of the input row that fills the buffer, if one does.
  };

  struct Block {
    int64_t plane;
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
  };

  int64_t registers() const { return std::ssize(inputs_) + std::ssize(functions_); }

  // Returns where `count` elements of an input are, as floats: in place, or else in `buffer`.
  const float* read(const KernelContext& context, size_t input, int64_t offset, int64_t count,
                    float* buffer) const {
    const Format& format = inputs_[input];
    if (format.element == Element::kFloat) return context.input<float>(input) + offset;
    kernels_.dequantize(context.input(input) + offset, format.element, format.scale,
                        format.zero_point, buffer, count);
    return buffer;
  }

  void load(const KernelContext& context, size_t input, const Block& block,
            Register& target) const {
    const Ints& strides = walk_.strides[input];
    const int64_t across = strides.back();
    const int64_t down = strides[strides.size() - 2];
    const int64_t offset = walk_.offset(input, block.plane, strides.size() - 2) + block.row * down +
                           block.column * across;
    if (block_rows_ == 1 || down == across * columns_) {
      target.is_scalar = across == 0;
      target.values = read(context, input, offset,
                           target.is_scalar ? 1 : block.rows * block.columns, target.buffer);
      return;
    }
    // A row that repeats, such as a scale for each channel, is tiled once for all the blocks.
    target.values = target.buffer;
    if (down == 0 && std::exchange(target.tiled, offset) == offset) return;
    for (int64_t r = 0; r < (down == 0 ? block_rows_ : block.rows); ++r) {
      float* row = target.buffer + r * columns_;
      const float* values =
          read(context, input, offset + r * down, across == 0 ? 1 : columns_, row);
      if (across == 0) {
        std::fill_n(row, columns_, float{*values});
      } else if (values != row) {
        std::copy_n(values, columns_, row);
      }
    }
  }

  void run_block(const KernelContext& context, const Block& block, Register* file) const {
    const int64_t count = block.rows * block.columns;
    const int64_t offset = (block.plane * rows_ + block.row) * columns_ + block.column;
    for (size_t i = 0; i < inputs_.size(); ++i) load(context, i, block, file[i]);
    Register* const last = file + registers() - 1;
    float* const direct =
        output_.element == Element::kFloat ? context.output<float>() + offset : nullptr;
    Register* target = file + inputs_.size();
    for (const engine::FusedElementwise::Function& function : functions_) {
      const Register& a = file[function.a];
      const Register& b = file[function.is_binary ? function.b : function.a];
      target->is_scalar = a.is_scalar && b.is_scalar;
      float* values = target == last && direct != nullptr ? direct : target->buffer;
      const int64_t length = target->is_scalar ? 1 : count;
      if (function.is_binary) {
        kernels_.binary(
            {function.binary, a.values, a.is_scalar, b.values, b.is_scalar, values, length});
      } else {
        kernels_.unary(function.unary, a.values, values, length);
      }
      target->values = values;
      ++target;
    }
    // The result depends on every input, so it is a scalar only if the block has one element.
    if (direct == nullptr) {
      kernels_.quantize(last->values, output_.scale, output_.zero_point, output_.element,
                        context.output() + offset, count);
    } else if (last->values != direct) {
      std::copy_n(last->values, count, direct);
    }
  }

  const kernels::Kernels& kernels_;
  StridedWalk walk_;
  std::vector<Format> inputs_;
  Format output_{};
  std::vector<engine::FusedElementwise::Function> functions_;
  int64_t rows_;
  int64_t columns_;
  int64_t block_rows_;
  int64_t block_columns_;
  ScratchLayout scratch_;
  int64_t buffers_at_;
  int64_t registers_at_;
};

}  // namespace

std::optional<OpKernel> prepare_fused_elementwise(const PrepareContext& node) {
  FusedElementwiseKernel run(node);
  const int64_t count = count_of(node.outputs[0].type);
  OpKernel kernel{.kernel = "pointwise",
                  .flops = count * std::ssize(node.op.as<engine::FusedElementwise>()->functions),
                  .worker_scratch = run.scratch_bytes()};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.dtype(i) == node.outputs[0].type.dtype && count_of(node.inputs[i]->type) == count) {
      kernel.overwritable.push_back(i);
    }
  }
  kernel.run = std::move(run);
  return kernel;
}

}  // namespace octavo
