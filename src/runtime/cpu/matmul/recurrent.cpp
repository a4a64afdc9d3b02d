// The recurrence of an LSTM, a GRU or an RNN. A task takes a few sequences through all their time
// steps in one direction, with their states in its scratch memory.

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "kernels/gemm/gemm_kernel.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Recurrent;
using kernels::Binary;
using kernels::Unary;

// The gates, in ONNX's order.
enum LstmGate : int64_t { kInput, kOutput, kForget, kCell, kLstmGates };
enum GruGate : int64_t { kUpdate, kReset, kCandidate, kGruGates };

class RecurrentKernel {
 public:
  explicit RecurrentKernel(const PrepareContext& node)
      : kernels_(node.cpu.kernels),
        reverse_(node.op.as<Recurrent>()->reverse),
        linear_before_reset_(node.op.as<Recurrent>()->linear_before_reset),
        steps_(node.shape(Recurrent::kX)[0]),
        batch_(node.shape(Recurrent::kX)[1]),
        directions_(node.shape(Recurrent::kWeights)[0]),
        hidden_(node.shape(Recurrent::kWeights)[2]),
        gates_(node.shape(Recurrent::kWeights)[1] / hidden_),
        gemm_(kernels::select_gemm({.input_type = kernels::Element::kFloat,
                                    .weight_type = kernels::Element::kFloat,
                                    .columns = hidden_,
                                    .channels = hidden_,
                                    .groups = directions_ * gates_},
                                   node.cpu)),
        packed_(*node.cache.get("recurrent",
                                [&] { return pack(node.constant(Recurrent::kWeights)); })) {}

  OpKernel properties() const {
    return {.kernel = "recurrent",
            .flops = 2 * steps_ * batch_ * directions_ * gates_ * hidden_ * hidden_,
            .worker_scratch = (gates_ + 2) * plane() * kFloatBytes};
  }

  void operator()(const KernelContext& context) const {
    for (int64_t n = 0; n < batch_; ++n) {
      if (length(context, n) < 0 || length(context, n) > steps_)
        fail("a sequence length is {}, but the input has {} steps", length(context, n), steps_);
    }
    // One tile of sequences fills the registers, and leaves work for other threads.
    const int64_t blocks = ceil_div(batch_, gemm_->mr);
    context.for_each(directions_ * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % blocks * gemm_->mr;
      auto* h = reinterpret_cast<float*>(scratch);
      run_block(context, {task / blocks, first, std::min(gemm_->mr, batch_ - first), h, h + plane(),
                          h + 2 * plane()});
    });
  }

 private:
  // Each state and each gate is a plane, with a padded row for each sequence.
  struct Block {
    int64_t direction;
    int64_t first;
    int64_t sequences;
    float* h;
    float* c;  // A GRU has no cell state, and keeps h times the reset gate here.
    float* gates;
  };

  // Each gate of each direction is one group of the GEMM.
  std::shared_ptr<std::byte> pack(const Tensor& weights) const {
    std::shared_ptr<std::byte> packed = allocate(gemm_->packed_bytes());
    gemm_->pack({weights.bytes(), kFloatBytes, hidden_ * kFloatBytes}, packed.get());
    return packed;
  }

  int64_t row() const { return gemm_->padded_columns(); }
  int64_t plane() const { return gemm_->mr * row(); }

  int64_t length(const KernelContext& context, int64_t sequence) const {
    const auto* lengths = context.input<int64_t>(Recurrent::kLengths);
    return lengths != nullptr ? lengths[sequence] : steps_;
  }

  void apply(Unary function, const float* x, float* y) const {
    kernels_.unary({function}, x, y, hidden_);
  }
  void apply(Binary function, const float* a, const float* b, float* y) const {
    kernels_.binary({function, a, false, b, false, y, hidden_});
  }

  void activate(Unary function, const float* from_input, float* gate) const {
    apply(Binary::kAdd, gate, from_input, gate);
    apply(function, gate, gate);
  }

  void multiply(const Block& block, const float* states, int64_t gate) const {
    for (int64_t panel = 0; panel < gemm_->panels(); ++panel) {
      float* to = block.gates + gate * plane() + panel * gemm_->nr;
      run_strided(
          *gemm_,
          {reinterpret_cast<const std::byte*>(states), row() * kFloatBytes, block.sequences,
           packed_.get() + gemm_->panel_offset(panel, block.direction * gates_ + gate),
           gemm_->padded_columns(panel), reinterpret_cast<std::byte*>(to), row() * kFloatBytes});
    }
  }

  void update_lstm(const Block& block, int64_t at, const float* x) const {
    const auto gate = [&](int64_t index) { return block.gates + index * plane() + at; };
    for (const int64_t i : {kInput, kOutput, kForget, kCell})
      activate(i == kCell ? Unary::kTanh : Unary::kSigmoid, x + i * hidden_, gate(i));
    float* c = block.c + at;
    apply(Binary::kMul, c, gate(kForget), c);
    apply(Binary::kMul, gate(kCell), gate(kInput), gate(kCell));
    apply(Binary::kAdd, c, gate(kCell), c);
    apply(Unary::kTanh, c, block.h + at);
    apply(Binary::kMul, block.h + at, gate(kOutput), block.h + at);
  }

  void update_gru(const Block& block, int64_t at, const float* x, const float* bias) const {
    float* candidate = block.gates + kCandidate * plane() + at;
    float* update = block.gates + kUpdate * plane() + at;
    float* h = block.h + at;
    if (bias != nullptr)
      apply(Binary::kAdd, candidate, bias + block.direction * hidden_, candidate);
    if (linear_before_reset_)
      apply(Binary::kMul, candidate, block.gates + kReset * plane() + at, candidate);
    activate(Unary::kTanh, x + kCandidate * hidden_, candidate);
    activate(Unary::kSigmoid, x + kUpdate * hidden_, update);
    apply(Binary::kSub, h, candidate, h);
    apply(Binary::kMul, h, update, h);
    apply(Binary::kAdd, h, candidate, h);
  }

  // Calls body(at, x, y) for each sequence that has more than `done` steps: with its offset in the
  // planes, and its input and output for the next step.
  template <class Body>
  void for_each_running(const KernelContext& context, const Block& block, int64_t done,
                        const Body& body) const {
    const int64_t d = block.direction;
    for (int64_t i = 0, n = block.first; i < block.sequences; ++i, ++n) {
      if (done >= length(context, n)) continue;
      const int64_t t = reverse_ || d == 1 ? length(context, n) - 1 - done : done;
      body(i * row(),
           context.input<float>(Recurrent::kX) +
               ((t * batch_ + n) * directions_ + d) * gates_ * hidden_,
           context.output<float>() + ((t * directions_ + d) * batch_ + n) * hidden_);
    }
  }

  void advance(const KernelContext& context, const Block& block, int64_t done) const {
    const bool gru = gates_ == kGruGates;
    for (int64_t gate = 0; gate < (gru ? int64_t{kCandidate} : gates_); ++gate)
      multiply(block, block.h, gate);
    if (gru) {
      for_each_running(context, block, done, [&](int64_t at, const float* x, float*) {
        float* reset = block.gates + kReset * plane() + at;
        activate(Unary::kSigmoid, x + kReset * hidden_, reset);
        if (!linear_before_reset_) apply(Binary::kMul, block.h + at, reset, block.c + at);
      });
      multiply(block, linear_before_reset_ ? block.h : block.c, kCandidate);
    }
    for_each_running(context, block, done, [&](int64_t at, const float* x, float* y) {
      if (gru) {
        update_gru(block, at, x, context.input<float>(Recurrent::kCandidateBias));
      } else if (gates_ == kLstmGates) {
        update_lstm(block, at, x);
      } else {
        apply(Binary::kAdd, block.gates + at, x, block.h + at);
        apply(Unary::kTanh, block.h + at, block.h + at);
      }
      std::copy_n(block.h + at, hidden_, y);
    });
  }

  // As in ONNX Runtime, outputs past a sequence's end are zeros, and so are an empty one's states.
  void run_block(const KernelContext& context, const Block& block) const {
    const int64_t first_slot = block.direction * batch_ + block.first;
    std::fill_n(block.h, 2 * plane(), 0.0F);
    for (int64_t i = 0; i < block.sequences; ++i) {
      const int64_t steps = length(context, block.first + i);
      for (const size_t state : {0, 1}) {
        const auto* initial = context.input<float>(Recurrent::kInitialH + state);
        if (initial == nullptr || steps == 0) continue;
        std::copy_n(initial + (first_slot + i) * hidden_, hidden_,
                    (state == 0 ? block.h : block.c) + i * row());
      }
      for (int64_t t = steps; t < steps_; ++t) {
        std::fill_n(context.output<float>() + (t * directions_ * batch_ + first_slot + i) * hidden_,
                    hidden_, 0.0F);
      }
    }
    for (int64_t done = 0; done < steps_; ++done) advance(context, block, done);
    for (size_t output = 1; output < context.outputs.size(); ++output) {
      for (int64_t i = 0; i < block.sequences; ++i) {
        std::copy_n((output == 1 ? block.h : block.c) + i * row(), hidden_,
                    context.output<float>(output) + (first_slot + i) * hidden_);
      }
    }
  }

  const kernels::Kernels& kernels_;
  bool reverse_;
  bool linear_before_reset_;
  int64_t steps_;
  int64_t batch_;
  int64_t directions_;
  int64_t hidden_;
  int64_t gates_;
  std::shared_ptr<const kernels::GemmKernel> gemm_;
  std::shared_ptr<std::byte> packed_;
};

}  // namespace

std::optional<OpKernel> prepare_recurrent(const PrepareContext& node) {
  return to_op_kernel(RecurrentKernel(node));
}

}  // namespace octavo
