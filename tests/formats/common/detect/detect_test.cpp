#include "formats/common/detect/detect.h"

#include <gtest/gtest.h>

#include "base/files/file.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using namespace std::string_literals;
using testing::refuses;
using testing::shared_path;
using testing::TempFolder;

const std::string kTfLiteStart = "\x1C\0\0\0TFL3"s;

TEST(DetectFormat, KnowsRealModelsUnderAMisleadingName) {
  OCTAVO_SKIP_WITHOUT(shared_path("models"));
  const std::pair<const char*, Format> models[] = {
      {"models/mnist-onnx/mnist-8.onnx", Format::kOnnx},
      {"models/squeezenet-cifar10-onnx/squeezenet_cifar10.onnx", Format::kOnnx},
      {"models/lenet-caffe/lenet.prototxt", Format::kCaffe},
      {"models/mtcnn-caffe/det1.prototxt", Format::kCaffe},
      {"models/kws-dscnn-tf/DS_CNN_S.pb", Format::kTensorFlow},
      {"models/kws-savedmodel/saved_model.pb", Format::kTensorFlow},
      {"models/mtcnn-tf-checkpoint/PNet_landmark/PNet-18.meta", Format::kTensorFlow},
      {"format-cases/tf-containers/regression/checkpoint/model.meta", Format::kTensorFlow},
      {"models/mnist-tflite/mnist_valid_q.tflite", Format::kTfLite},
      {"models/squeezenet11-openvino/squeezenet1.1.xml", Format::kOpenVino},
  };
  const TempFolder folder;
  for (const auto& [model, format] : models) {
    const MappedFile file(shared_path(model));
    for (const char* name : {"model", "model.onnx", "model.pb", "model.pt"}) {
      EXPECT_EQ(detect_format(folder.write(name, file.text())).format, format) << model;
    }
  }
}

TEST(DetectFormat, FindsTheModelOfAWeightsFileOrCheckpointPrefix) {
  OCTAVO_SKIP_WITHOUT(shared_path("models"));
  const auto expect = [](const std::string& given, const std::string& model, bool is_weights) {
    const DetectedModel found = detect_format(shared_path("models/" + given));
    EXPECT_EQ(found.path, shared_path("models/" + model));
    EXPECT_EQ(found.weights, is_weights ? shared_path("models/" + given) : "");
  };
  expect("lenet-caffe/lenet_iter_10000.caffemodel", "lenet-caffe/lenet.prototxt", true);
  expect("mtcnn-caffe/det2.caffemodel", "mtcnn-caffe/det2.prototxt", true);
  const std::string ir = "squeezenet11-openvino/squeezenet1.1";
  expect(ir + ".bin", ir + ".xml", true);
  const std::string prefix = "mtcnn-tf-checkpoint/PNet_landmark/PNet-18";
  for (const char* suffix : {"", ".index", ".data-00000-of-00001"}) {
    expect(prefix + suffix, prefix + ".meta", false);
  }
}

TEST(DetectFormat, TellsTextProtobufsApart) {
  const TempFolder folder;
  const auto format_of = [&](std::string_view text) {
    return detect_format(folder.write("net.txt", text)).format;
  };
  EXPECT_EQ(format_of("# node {\nname: \"n\"\nlayers: { type: RELU }"), Format::kCaffe);
  EXPECT_EQ(format_of("node{\n  name: \"layer\"\n  op: \"Const\"\n}"), Format::kTensorFlow);
}

TEST(DetectFormat, LeavesADamagedFileToTheImporterOfItsSuffix) {
  const TempFolder folder;
  EXPECT_EQ(detect_format(folder.write("net.ONNX", "\xFF\xFF?")).format, Format::kOnnx);
}

TEST(DetectFormat, OpensExportFolders) {
  const TempFolder folder;
  const std::string xml = folder.write("a_openvino_model/a.xml", "<?xml?>\n<net version=\"11\">");
  folder.write("a_openvino_model/a.bin", "weights");
  folder.write("a_openvino_model/notes.xml", "<annotation/>");
  EXPECT_EQ(detect_format(folder.path("a_openvino_model/")).path, xml);

  const std::string saved = folder.write("a_saved_model/saved_model.pb", "\x08\x01");
  folder.write("a_saved_model/a_float32.tflite", kTfLiteStart);
  EXPECT_EQ(detect_format(folder.path("a_saved_model")).path, saved);
}

TEST(DetectFormat, ListsTheModelsOfAFolderThatHasSeveral) {
  const TempFolder folder;
  folder.write("b.tflite", kTfLiteStart);
  folder.write("a.tflite", kTfLiteStart);
  EXPECT_TRUE(refuses([&] { detect_format(folder.path()); }, {"several", "a.tflite, b.tflite"}));
}

TEST(DetectFormat, SaysWhatAFileIsWhenItIsNoModel) {
  const TempFolder folder;
  const auto refused = [&](std::string_view name, const std::string& text, std::string_view what) {
    const std::string path = folder.write(name, text);
    return refuses([&] { detect_format(path); }, {path, what});
  };
  EXPECT_TRUE(refused("a.onnx", "", "empty"));
  EXPECT_TRUE(refused("a.onnx", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(refused("a.onnx", "\n<!DOCTYPE html><html>", "web page"));
  EXPECT_TRUE(refused("a.onnx", "\x1F\x8B\x08", "unpack"));
  EXPECT_TRUE(refused("a.onnx", "PK\3\4 archive/data.pkl", "PyTorch"));
  EXPECT_TRUE(refused("a.pt", "PK\3\4 a/data.pkl a/constants.pkl", "TorchScript"));
  EXPECT_TRUE(refused("a.tflite", kTfLiteStart + "edgetpu-custom-op", "Edge TPU"));
  EXPECT_TRUE(refused("a.txt", "hello", "not a model in a known format"));
  EXPECT_TRUE(refused("a.caffemodel", "\xFF", "`weights="));
  EXPECT_TRUE(refuses([&] { detect_format(folder.path("absent.onnx")); }, {"No such file"}));
}

}  // namespace
}  // namespace octavo
