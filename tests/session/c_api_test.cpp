#include "base/error.h"
#include "base/fatal_error.h"
#include "octavo/octavo_c.h"
#include "support/files.h"
#include "support/models.h"

namespace octavo::testing {
namespace {

// A model that takes the Relu of its input "a", of shape [n,3].
struct CApi : ::testing::Test {
  void SetUp() override {
    Model source = relu_model({{Dim::symbol("n"), 3}});
    source.set_layout("a", Layout("NC"));
    source.set_class_names({"x", "y", "z"});
    source.save(path);
    octavo_options options = OCTAVO_DEFAULT_OPTIONS;
    options.threads = 2;
    ASSERT_EQ(octavo_model_open(path.c_str(), &options, &model), OCTAVO_OK);
    ASSERT_EQ(octavo_request_create(model, 1, &request), OCTAVO_OK);
  }

  void TearDown() override {
    octavo_queue_destroy(queue);
    octavo_request_destroy(request);
    octavo_model_close(model);
  }

  static octavo_tensor rows_of(Floats& values) {
    return {OCTAVO_FLOAT32, 2, {std::ssize(values) / 3, 3}, values.data()};
  }

  static Floats values_of(const octavo_tensor& tensor) {
    const auto* data = static_cast<const float*>(tensor.data);
    return {data, data + octavo_element_count(&tensor)};
  }

  static bool fails(octavo_status status, std::string_view part) {
    return status == OCTAVO_BAD_INPUT &&
           std::string_view(octavo_last_error()).find(part) != std::string::npos;
  }

  TempFolder folder;
  std::string path = folder.path("model.oct");
  octavo_model* model = nullptr;
  octavo_request* request = nullptr;
  octavo_queue* queue = nullptr;
  Floats numbers = {-1, 2, 3, 4, -5, 6};
  octavo_tensor input = rows_of(numbers);
  const octavo_tensor* outputs = nullptr;
};

TEST_F(CApi, DescribesTheModel) {
  EXPECT_EQ(octavo_version(), version());
  EXPECT_EQ(octavo_model_input_count(model), 1);
  EXPECT_EQ(octavo_model_output_count(model), 1);
  const octavo_port& port = *octavo_model_input(model, 0);
  EXPECT_STREQ(port.name, "a");
  EXPECT_STREQ(port.layout, "NC");
  EXPECT_EQ(Ints(port.type.shape, port.type.shape + port.type.rank), (Ints{-1, 3}));
  EXPECT_STREQ(octavo_model_output(model, 0)->name, "a_out");
  EXPECT_EQ(octavo_model_output(model, 1), nullptr);
  EXPECT_STREQ(octavo_model_class_name(model, 2), "z");
  EXPECT_EQ(octavo_model_class_name(model, 3), nullptr);
  EXPECT_STREQ(octavo_model_metadata(model, "octavo.class_names"), "x\ny\nz");
}

TEST_F(CApi, RunsOnTheCallersMemoryAfterTheModelIsClosed) {
  octavo_model_close(std::exchange(model, nullptr));
  ASSERT_EQ(octavo_request_set_input(request, "", &input), OCTAVO_OK);
  numbers[1] = 7;
  ASSERT_EQ(octavo_request_run(request, &outputs), OCTAVO_OK);
  EXPECT_EQ(values_of(outputs[0]), (Floats{0, 7, 3, 4, 0, 6}));

  Floats one = {1, -1, 1};
  Floats two = {-2, 2, -2};
  Floats results(6);
  const octavo_tensor samples[] = {rows_of(one), rows_of(two)};
  const octavo_tensor output = rows_of(results);
  ASSERT_EQ(octavo_request_set_input_batch(request, "a", samples, 2), OCTAVO_OK);
  ASSERT_EQ(octavo_request_set_output(request, "a_out", &output), OCTAVO_OK);
  ASSERT_EQ(octavo_request_run(request, nullptr), OCTAVO_OK);
  EXPECT_EQ(results, (Floats{1, 0, 1, 0, 2, 0}));
}

TEST_F(CApi, RefusesBadArguments) {
  octavo_model* other = model;
  EXPECT_TRUE(fails(octavo_model_open("absent.oct", nullptr, &other), "absent.oct"));
  EXPECT_EQ(other, nullptr);
  const octavo_options zeros{};
  EXPECT_TRUE(fails(octavo_model_open(path.c_str(), &zeros, &other), "OCTAVO_DEFAULT_OPTIONS"));
  EXPECT_TRUE(fails(octavo_model_open(nullptr, nullptr, &other), "'path' is NULL"));
  EXPECT_TRUE(fails(octavo_request_run(nullptr, &outputs), "'request' is NULL"));
  EXPECT_TRUE(fails(octavo_request_run(request, &outputs), "input 'a'"));
  EXPECT_TRUE(fails(octavo_request_set_input(request, "b", &input), "'b'"));
  EXPECT_TRUE(fails(octavo_load_extension("absent.so"), "absent.so"));

  const auto set = [&](octavo_tensor tensor) {
    return octavo_request_set_input(request, "", &tensor);
  };
  EXPECT_TRUE(fails(set({13, 2, {1, 3}, numbers.data()}), "octavo_dtype"));
  EXPECT_TRUE(fails(set({OCTAVO_FLOAT32, 9, {}, numbers.data()}), "rank"));
  EXPECT_TRUE(fails(set({OCTAVO_FLOAT32, 2, {-1, 3}, numbers.data()}), "-1"));
  EXPECT_TRUE(fails(set({OCTAVO_FLOAT32, 2, {1, 3}, nullptr}), "NULL"));
  EXPECT_TRUE(
      fails(set({OCTAVO_FLOAT32, 2, {1, 3}, static_cast<char*>(input.data) + 1}), "aligned"));
  octavo_tensor* prepared = nullptr;
  EXPECT_TRUE(fails(octavo_model_preprocess(model, "", &input, &prepared), "image"));
}

TEST_F(CApi, PreprocessesImagesOnlyWithAKnownPixelRange) {
  std::array<uint8_t, 3> pixel = {0, 51, 255};
  const octavo_tensor image{OCTAVO_UINT8, 3, {1, 1, 3}, pixel.data()};
  Model source = relu_model({{1, 3, 1, 1}});
  source.set_layout("a", Layout("NCHW"));
  octavo_tensor* prepared = nullptr;
  const auto preprocess = [&] {
    octavo_model_close(std::exchange(model, nullptr));
    source.save(path);
    EXPECT_EQ(octavo_model_open(path.c_str(), nullptr, &model), OCTAVO_OK);
    return octavo_model_preprocess(model, "", &image, &prepared);
  };
  EXPECT_TRUE(fails(preprocess(), "on what scale"));
  source.set_image_options("a", {{"range", "0to255"}});
  ASSERT_EQ(preprocess(), OCTAVO_OK);
  EXPECT_EQ(values_of(*prepared), (Floats{0, 51, 255}));
  octavo_tensor_free(prepared);
}

TEST_F(CApi, TellsALackOfMemoryFromBadInput) {
  const octavo_callback run_out = [](const octavo_job* /*job*/) {
    at_place("node 'n'", [] { out_of_memory(); });
    return OCTAVO_OK;
  };
  ASSERT_EQ(octavo_queue_create(model, 0, run_out, &queue), OCTAVO_OK);
  ASSERT_EQ(octavo_queue_start(queue, &input, nullptr, nullptr), OCTAVO_OK);
  EXPECT_EQ(octavo_queue_wait_all(queue), OCTAVO_OUT_OF_MEMORY);
}

TEST_F(CApi, QueuesJobsWithTheirOwnData) {
  const octavo_callback keep = [](const octavo_job* job) {
    *static_cast<Floats*>(job->user_data) = values_of(job->outputs[0]);
    return job->status;
  };
  ASSERT_EQ(octavo_queue_create(model, 0, keep, &queue), OCTAVO_OK);
  std::vector<Floats> jobs(100);
  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i] = {static_cast<float>(i), -1, 1};
    const octavo_tensor tensor = rows_of(jobs[i]);
    ASSERT_EQ(octavo_queue_start(queue, &tensor, nullptr, &jobs[i]), OCTAVO_OK);
  }
  ASSERT_EQ(octavo_queue_wait_all(queue), OCTAVO_OK);
  for (size_t i = 0; i < jobs.size(); ++i)
    EXPECT_EQ(jobs[i], (Floats{static_cast<float>(i), 0, 1}));
}

TEST_F(CApi, PassesErrorsOfJobsAndCallbacksOn) {
  const octavo_callback answer = [](const octavo_job* job) {
    EXPECT_EQ(job->error == nullptr, job->outputs != nullptr);
    return job->user_data ? *static_cast<octavo_status*>(job->user_data) : job->status;
  };
  ASSERT_EQ(octavo_queue_create(model, 1, answer, &queue), OCTAVO_OK);
  const auto outcome = [&](const octavo_tensor& tensor, std::optional<octavo_status> reply) {
    EXPECT_EQ(octavo_queue_start(queue, &tensor, nullptr, reply ? &*reply : nullptr), OCTAVO_OK);
    return octavo_queue_wait_all(queue);
  };
  const octavo_tensor wrong = {OCTAVO_FLOAT32, 2, {3, 2}, numbers.data()};
  EXPECT_TRUE(fails(outcome(wrong, {}), "float32[3,2]"));
  EXPECT_EQ(outcome(wrong, OCTAVO_OK), OCTAVO_OK);
  EXPECT_EQ(outcome(input, OCTAVO_INTERRUPTED), OCTAVO_INTERRUPTED);
  EXPECT_EQ(outcome(input, {}), OCTAVO_OK);
}

}  // namespace
}  // namespace octavo::testing
