#include "tune/evaluator/partial_run.h"

#include <algorithm>
#include <random>

#include "base/strided_copy.h"
#include "compile/compile.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/shape.h"
#include "tune/bench.h"

namespace octavo::tuning {
namespace {

using quant::Precision;
using testing::Sketch;

// With a shortcut, a join, a pool and two outputs.
Graph branching_convolutions() {
  Sketch s;
  const ValueId stem = s(ops::Relu{}, {s.conv(s.input({1, 3, 12, 12}), 8)});
  const ValueId x = s(ops::MaxPool{{.kernel_shape = {2, 2}, .strides = {2, 2}}}, {stem});
  const ValueId sum =
      s(ops::Relu{}, {s(ops::Add{}, {s.conv(s(ops::Relu{}, {s.conv(x, 6)}), 8), x})});
  const ValueId joined = s(ops::Concat{1}, {s.conv(sum, 4), s.conv(sum, 5)});
  s.graph.add_output("y", s.conv(joined, 4));
  s.graph.add_output("side", s.conv(sum, 2));
  return s.graph;
}

// Of any length, with a Reshape whose target is worked out from an earlier value's shape.
Graph sequence_network() {
  Sketch s;
  const auto dense = [&](ValueId x) { return s(ops::MatMul{}, {x, s.random({8, 8})}); };
  const ValueId first = dense(s.input({1, Dim::symbol("length"), 8}));
  const ValueId scores = s(ops::MatMul{}, {dense(first), s.transpose(dense(first), {0, 2, 1})});
  const ValueId mixed = s(ops::MatMul{}, {s(ops::Softmax{}, {scores}), dense(first)});
  const ValueId flat = dense(s.reshape(mixed, {-1, 8}));
  s.graph.add_output("y", dense(s(ops::Reshape{}, {flat, s(ops::ShapeOf{}, {first})})));
  return s.graph;
}

void change_something(const SearchSpace& space, Choices& choices, std::mt19937& random) {
  const SearchSpace::Layer& layer = space.layers[random() % space.layers.size()];
  quant::LayerChoice& choice = choices.layers.at(layer.name);
  const quant::TensorChoice range = space.range(choices, layer.group);
  switch (random() % 4) {
    case 0:
      return space.set_range(choices, layer.group, 0.8 * range.low, 0.9 * range.high);
    case 1:
      choice.int16_depth = choice.int16_depth == 0 ? 8 : 0;
      return;
    case 2:
      choice.weight_limit = 0.7F * layer.largest_weight;
      return;
    default:
      choice.precision =
          std::array{Precision::kInt8, Precision::kInt16, Precision::kFloat32}[random() % 3];
  }
}

// Returns the share of the nodes that the partial runs ran.
double expect_partial_runs_to_equal_full_ones(const Bench& bench, uint64_t cache_bytes) {
  constexpr int kCandidates = 30;
  std::mt19937 random(cache_bytes);
  PartialRunner runner(bench.samples.inputs, best_isa(), cache_bytes);
  Choices accepted = bench.space.start;
  auto base = runner.prepare(bench.network.build(accepted).graph);
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    Choices choices = accepted;
    change_something(bench.space, choices, random);
    const Graph graph = bench.network.build(choices).graph;
    const auto network = runner.prepare(graph);
    Request full(compile(graph));
    runner.store().start_pass();
    Pass pass(runner, *network, base.get(), 1);
    for (int64_t sample = 0; sample < bench.samples.count; ++sample) {
      const std::vector<Tensor> expected = full.run(bench.samples.inputs(sample));
      EXPECT_TRUE(std::ranges::equal(pass.run(sample, 0), expected, identical))
          << "candidate " << candidate << ", sample " << sample;
      EXPECT_LE(runner.store().bytes(), cache_bytes);
    }
    if (candidate % 4 != 0) continue;
    accepted = choices;
    base = network;
  }
  return runner.whole_runs() / kCandidates / static_cast<double>(bench.samples.count);
}

TEST(PartialRun, EqualsAFullRunBitForBitWhateverTheCacheHolds) {
  const Bench convolutions(branching_convolutions(), {}, {.samples = 4});
  const Bench sequences(sequence_network(), {}, {.samples = 4, .shape = [](int64_t i) {
                                                   return Shape{1, 1 + 3 * i, 8};
                                                 }});
  for (const Bench* bench : {&convolutions, &sequences}) {
    EXPECT_NEAR(expect_partial_runs_to_equal_full_ones(*bench, 0), 1, 1e-9);
    EXPECT_LT(expect_partial_runs_to_equal_full_ones(*bench, 12'000), 1);
    EXPECT_LT(expect_partial_runs_to_equal_full_ones(*bench, 1 << 24), 0.8);
  }
}

TEST(PartialRun, RunsAndPacksOnlyWhatAChangeAffects) {
  const Bench bench(dense_chain(20), {});
  int64_t reads = 0;
  const auto read = [&](int64_t i) {
    ++reads;
    return bench.samples.inputs(i);
  };
  PartialRunner runner(read, best_isa(), 1 << 20);
  const auto base = runner.prepare(bench.network.build(bench.space.start).graph);
  const auto run_with_last_weights_within = [&](float limit) {
    Choices choices = bench.space.start;
    choices.layers.at(bench.space.layers.back().name).weight_limit = limit;
    const auto network = runner.prepare(bench.network.build(choices).graph);
    const auto own = [&](const auto& cache) {
      return std::ranges::count(base->packed, cache) == 0;
    };
    EXPECT_EQ(std::ranges::count_if(network->packed, own), 1);
    const double before = runner.whole_runs();
    Pass(runner, *network, base.get(), 1).run(0, 0);
    return std::lround((runner.whole_runs() - before) *
                       static_cast<double>(network->packed.size()));
  };
  EXPECT_EQ(run_with_last_weights_within(0.04F), std::ssize(base->packed));
  EXPECT_EQ(run_with_last_weights_within(0.03F), 1);
  EXPECT_EQ(run_with_last_weights_within(0.03F), 0);
  EXPECT_EQ(reads, 1);
}

TEST(ValueStore, GivesUpIdleInnerValuesFirstAndTheReferenceLast) {
  const Tensor tensor(DType::kUInt8, {9'000});
  ValueStore store(40'000);
  store.offer(1, 0, tensor, CachePriority::kInput);
  store.offer(2, 0, tensor, CachePriority::kReference);
  for (int run = 0; run < 3; ++run) store.offer(3, run, tensor, CachePriority::kInner);
  EXPECT_TRUE(store.find(3, 0) && store.find(3, 1) && !store.find(3, 2));
  store.offer(4, 0, tensor, CachePriority::kInner);
  EXPECT_FALSE(store.find(4, 0));

  store.start_pass();
  store.offer(4, 0, tensor, CachePriority::kInner);
  EXPECT_TRUE(store.find(4, 0) && !store.find(3, 0) && store.find(1, 0));
  for (int run = 1; run < 5; ++run) store.offer(2, run, tensor, CachePriority::kReference);
  EXPECT_TRUE(store.find(2, 3) && !store.find(2, 4) && !store.find(1, 0));
}

TEST(EngineEvaluator, GivesTheSameScoresOnAnyThreadsAndWithNoCache) {
  Bench cached(branching_convolutions(), {min_sqnr(0)}, {.threads = 3});
  Bench plain(branching_convolutions(), {min_sqnr(0)}, {.cache_bytes = 0});
  std::mt19937 random(1);
  cached.evaluator.focus(cached.space.start);
  for (int candidate = 0; candidate < 5; ++candidate) {
    Choices choices = cached.space.start;
    change_something(cached.space, choices, random);
    EXPECT_EQ(cached.evaluator.noise(choices, Weights::kInitial, 8),
              plain.evaluator.noise(choices, Weights::kInitial, 8));
    EXPECT_EQ(cached.evaluator.measure(choices, Weights::kInitial)[0].value,
              plain.evaluator.measure(choices, Weights::kInitial)[0].value);
  }
  EXPECT_LT(cached.evaluator.passes(), 0.7 * plain.evaluator.passes());
}

TEST(EngineEvaluator, TimesEveryLayer) {
  Bench bench(branching_convolutions(), {});
  const Doubles costs = bench.evaluator.EngineEvaluator::layer_costs({bench.space.start})[0];
  ASSERT_EQ(costs.size(), 7);
  for (const double cost : costs) EXPECT_TRUE(cost > 0 && std::isfinite(cost));
}

}  // namespace
}  // namespace octavo::tuning
