// The part of a recurrent layer that has to go step by step. A task takes a few sequences through
// all their steps in one direction, with their states in its scratch memory.

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "runtime/cpu/matmul/matrices.h"
#include "runtime/cpu/op_kernels.h"
#include "runtime/engine_ops.h"

namespace octavo {
namespace {

using engine::Recurrent;
using kernels::Binary;
using kernels::kLaneBytes;
using kernels::Unary;

// Enough to fill the gemm kernel's registers, and few enough to leave work for other threads.
constexpr int64_t kBlockSequences = 6;

// Gates are in the order of ONNX.
enum LstmGate : int64_t { kAdmit, kShow, kKeep, kProposal, kLstmGates };
enum GruGate : int64_t { kUpdate, kReset, kCandidate, kGruGates };

// One matrix of panels for each gate of each direction.
std::shared_ptr<std::byte> pack(const PrepareContext& binding, const kernels::PanelLayout& layout) {
  const Tensor weights = binding.constant(Recurrent::kWeights);
  const int64_t hidden = layout.depth();
  const int64_t matrices = weights.size() / (hidden * hidden);
  std::shared_ptr<std::byte> packed = allocate(matrices * layout.bytes());
  for (int64_t i = 0; i < matrices; ++i) {
    kernels::pack_panels(
        binding.kernels, layout,
        {weights.bytes() + i * hidden * hidden * kLaneBytes, kLaneBytes, hidden * kLaneBytes},
        packed.get() + i * layout.bytes());
  }
  return packed;
}

class RecurrentStep {
 public:
  explicit RecurrentStep(const PrepareContext& binding)
      : kernels_(binding.kernels),
        reverse_(binding.op.as<Recurrent>()->reverse),
        linear_before_reset_(binding.op.as<Recurrent>()->linear_before_reset),
        steps_(binding.shape(Recurrent::kX)[0]),
        batch_(binding.shape(Recurrent::kX)[1]),
        directions_(binding.shape(Recurrent::kWeights)[0]),
        hidden_(binding.shape(Recurrent::kWeights)[2]),
        gates_(binding.shape(Recurrent::kWeights)[1] / hidden_),
        layout_(kernels_, hidden_, hidden_),
        packed_(*binding.cache.get("recurrent", [&] { return pack(binding, layout_); })) {}

  OpKernel step() && {
    OpKernel result{.kernel = "recurrent",
                    .flops = 2 * steps_ * batch_ * directions_ * gates_ * hidden_ * hidden_,
                    .worker_scratch = (gates_ + 2) * plane() * kLaneBytes};
    result.run = std::move(*this);
    return result;
  }

  void operator()(const KernelContext& frame) const {
    for (int64_t n = 0; n < batch_; ++n) {
      if (length(frame, n) < 0 || length(frame, n) > steps_)
        fail("a sequence length is {}, but the input has {} steps", length(frame, n), steps_);
    }
    const int64_t blocks = ceil_div(batch_, kBlockSequences);
    frame.for_each(directions_ * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task % blocks * kBlockSequences;
      auto* h = reinterpret_cast<float*>(scratch);
      run_block(frame, {task / blocks, first, std::min(kBlockSequences, batch_ - first), h,
                        h + plane(), h + 2 * plane()});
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

  int64_t row() const { return layout_.padded_columns(); }
  int64_t plane() const { return kBlockSequences * row(); }

  int64_t length(const KernelContext& frame, int64_t sequence) const {
    const auto* lengths = frame.input<int64_t>(Recurrent::kLengths);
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
    const std::byte* weights = packed_.get() + (block.direction * gates_ + gate) * layout_.bytes();
    for (int64_t panel = 0; panel < layout_.panels(); ++panel) {
      float* sums = block.gates + gate * plane() + layout_.first_column(panel);
      multiply_block(
          kernels_, layout_, panel,
          {kernels::Dot::kFloat, reinterpret_cast<const std::byte*>(states), row() * kLaneBytes,
           block.sequences, weights, reinterpret_cast<std::byte*>(sums), row() * kLaneBytes});
    }
  }

  void finish_lstm(const Block& block, int64_t at, const float* x) const {
    const auto gate = [&](int64_t index) { return block.gates + index * plane() + at; };
    for (const int64_t i : {kAdmit, kShow, kKeep, kProposal})
      activate(i == kProposal ? Unary::kTanh : Unary::kSigmoid, x + i * hidden_, gate(i));
    float* c = block.c + at;
    apply(Binary::kMul, c, gate(kKeep), c);
    apply(Binary::kMul, gate(kProposal), gate(kAdmit), gate(kProposal));
    apply(Binary::kAdd, c, gate(kProposal), c);
    apply(Unary::kTanh, c, block.h + at);
    apply(Binary::kMul, block.h + at, gate(kShow), block.h + at);
  }

  void finish_gru(const Block& block, int64_t at, const float* x, const float* bias) const {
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

  // Calls body(at, x, y) for each sequence that has more than `done` steps: with its place in the
  // planes, and its input and output for the next step.
  template <class Body>
  void for_each_running(const KernelContext& frame, const Block& block, int64_t done,
                        const Body& body) const {
    const int64_t d = block.direction;
    for (int64_t i = 0, n = block.first; i < block.sequences; ++i, ++n) {
      if (done >= length(frame, n)) continue;
      const int64_t t = reverse_ || d == 1 ? length(frame, n) - 1 - done : done;
      body(i * row(),
           frame.input<float>(Recurrent::kX) +
               ((t * batch_ + n) * directions_ + d) * gates_ * hidden_,
           frame.output<float>() + ((t * directions_ + d) * batch_ + n) * hidden_);
    }
  }

  void advance(const KernelContext& frame, const Block& block, int64_t done) const {
    const bool gru = gates_ == kGruGates;
    for (int64_t gate = 0; gate < (gru ? int64_t{kCandidate} : gates_); ++gate)
      multiply(block, block.h, gate);
    if (gru) {
      for_each_running(frame, block, done, [&](int64_t at, const float* x, float*) {
        float* reset = block.gates + kReset * plane() + at;
        activate(Unary::kSigmoid, x + kReset * hidden_, reset);
        if (!linear_before_reset_) apply(Binary::kMul, block.h + at, reset, block.c + at);
      });
      multiply(block, linear_before_reset_ ? block.h : block.c, kCandidate);
    }
    for_each_running(frame, block, done, [&](int64_t at, const float* x, float* y) {
      if (gru) {
        finish_gru(block, at, x, frame.input<float>(Recurrent::kCandidateBias));
      } else if (gates_ == kLstmGates) {
        finish_lstm(block, at, x);
      } else {
        apply(Binary::kAdd, block.gates + at, x, block.h + at);
        apply(Unary::kTanh, block.h + at, block.h + at);
      }
      std::copy_n(block.h + at, hidden_, y);
    });
  }

  // As in ONNX Runtime, outputs past a sequence's end are zeros, and so are an empty one's states.
  void run_block(const KernelContext& frame, const Block& block) const {
    const int64_t first_slot = block.direction * batch_ + block.first;
    std::fill_n(block.h, 2 * plane(), 0.0F);
    for (int64_t i = 0; i < block.sequences; ++i) {
      const int64_t steps = length(frame, block.first + i);
      for (const size_t state : {0, 1}) {
        const auto* initial = frame.input<float>(Recurrent::kInitialH + state);
        if (initial == nullptr || steps == 0) continue;
        std::copy_n(initial + (first_slot + i) * hidden_, hidden_,
                    (state == 0 ? block.h : block.c) + i * row());
      }
      for (int64_t t = steps; t < steps_; ++t) {
        std::fill_n(frame.output<float>() + (t * directions_ * batch_ + first_slot + i) * hidden_,
                    hidden_, 0.0F);
      }
    }
    for (int64_t done = 0; done < steps_; ++done) advance(frame, block, done);
    for (size_t output = 1; output < frame.outputs.size(); ++output) {
      for (int64_t i = 0; i < block.sequences; ++i) {
        std::copy_n((output == 1 ? block.h : block.c) + i * row(), hidden_,
                    frame.output<float>(output) + (first_slot + i) * hidden_);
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
  kernels::PanelLayout layout_;
  std::shared_ptr<std::byte> packed_;
};

}  // namespace

std::optional<OpKernel> prepare_recurrent(const PrepareContext& binding) {
  return RecurrentStep(binding).step();
}

}  // namespace octavo
