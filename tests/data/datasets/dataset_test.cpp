#include "octavo/dataset.h"

#include <gtest/gtest.h>

#include "base/dtype.h"
#include "base/text.h"
#include "data/arrays/array.h"
#include "data/datasets/subset.h"
#include "support/checks.h"
#include "support/files.h"

namespace octavo {
namespace {

using namespace std::string_literals;
using testing::refuses;
using Parts = std::initializer_list<std::string_view>;

std::string utf16(std::string_view ascii, bool big) {
  std::string text;
  for (const char c : ascii) text += big ? "\0"s + c : c + "\0"s;
  return text;
}

class Datasets : public ::testing::Test {
 public:
  // A picture of 4x2 pixels that can be told by its level.
  void picture(std::string_view name, int level) const {
    folder.write(name, "P5 4 2 255\n" + std::string(8, static_cast<char>(level)));
  }

  std::shared_ptr<Dataset> open(std::string_view name) {
    const auto note = [&](std::string_view message) { warnings += std::string(message) + "\n"; };
    return open_dataset(folder.path(name), options, {.warning = note});
  }

  // Each sample as "first value:label".
  std::string summary(std::string_view name) {
    const std::shared_ptr<Dataset> dataset = open(name);
    std::vector<std::string> parts;
    for (int64_t i = 0; i < dataset->size(); ++i) {
      const Sample sample = dataset->read(i);
      parts.push_back(std::to_string(to_ints(sample.inputs[0].tensor)[0]));
      if (sample.truth.label) parts.back() += ":" + std::to_string(*sample.truth.label);
      for (const auto& [box, label, crowd] : sample.truth.boxes) {
        const Tensor numbers = Tensor::of<double>({4}, {box.left, box.top, box.width, box.height});
        parts.back() +=
            ":" + std::to_string(label) + to_string(to_ints(numbers)) + (crowd ? "*" : "");
      }
    }
    return join(parts, " ");
  }

  ::testing::AssertionResult refused(std::string_view name, Parts parts) {
    return refuses([&] { summary(name); }, parts);
  }

  bool warned(std::string_view part) const { return warnings.find(part) != warnings.npos; }

  testing::TempFolder folder;
  DatasetOptions options;
  std::string warnings;
};

class ListFile : public Datasets {
 protected:
  ListFile() {
    picture("d/a.pgm", 1);
    picture("d/b c.pgm", 2);
  }

  std::string listed(std::string_view text) {
    folder.write("list.txt", text);
    return summary("list.txt");
  }

  ::testing::AssertionResult list_refused(std::string_view text, Parts parts) {
    return refuses([&] { listed(text); }, parts);
  }
};

TEST_F(ListFile, ReadsEveryWayOfSavingIt) {
  const std::string plain = "d/a.pgm 7\nd/b c.pgm 3\n";
  const std::vector<std::string> variants = {
      plain,
      "d/a.pgm\t7\nd/b c.pgm\t3",
      "d/a.pgm,7\nd/b c.pgm,3\n",
      "d/a.pgm ; 7 ;\nd/b c.pgm ; 3 ;\n",
      "d/a.pgm|7\nd/b c.pgm|3\n",
      "  d/a.pgm     7,\n\td/b c.pgm \t 3  \n",
      "\"d/a.pgm\",\"7\"\n\"d/b c.pgm\",\"3\"\n",
      "'d/a.pgm' 7\n\"d/b c.pgm\" 3\n",
      "\xef\xbb\xbf" + plain,
      "d/a.pgm 7\r\nd/b c.pgm 3\r\n",
      "d/a.pgm 7\rd/b c.pgm 3\r",
      "\xff\xfe" + utf16(plain, false),
      "\xfe\xff" + utf16(plain, true),
      utf16(plain, false),
      "d\\a.pgm 7\n.\\d\\b c.pgm 3\n",
      "path label\n" + plain,
      "Validation set, see list.txt\n\nsep=;\nFile;Class\nd/a.pgm;7\n;\nd/b c.pgm;3\n",
      "# d/a.pgm 9\n\n\n" + plain + "\n \n",
      "d/a.pgm 7.0\nd/b c.pgm +03\n",
      "label,path\n7,d/a.pgm\n3,d/b c.pgm\n",
      ",path,label,note\n0,d/a.pgm,7,x\n1,d/b c.pgm,3,\n",
      folder.path("d/a.pgm") + " 7\n" + folder.path("d/b c.pgm") + " 3\n",
  };
  for (const std::string& text : variants) EXPECT_EQ(listed(text), "1:7 2:3") << text;
}

TEST_F(ListFile, FindsPathsThatHoldSeparatorsOrAccents) {
  picture("x, y; it's.pgm", 3);
  picture("café.pgm", 4);
  picture("#5.pgm", 5);
  EXPECT_EQ(listed("x, y; it's.pgm,1\ncaf\xe9.pgm,2\n#5.pgm,3\n"), "3:1 4:2 5:3");
  EXPECT_EQ(listed("d/b c.pgm\nx, y; it's.pgm\n"), "2 3");
  EXPECT_EQ(open("list.txt")->label_kind(), LabelKind::kNone);
}

TEST_F(ListFile, WarnsOfALineThatCouldNameTwoFiles) {
  picture("cats.pgm", 3);
  EXPECT_EQ(listed("3 cats.pgm\n"), "3:3");
  picture("3 cats.pgm", 4);
  EXPECT_EQ(listed("\"3 cats.pgm\"\n"), "4");
  EXPECT_EQ(listed("3 \"cats.pgm\"\n"), "3:3");
  EXPECT_EQ(listed("3 cats.pgm 1\n"), "4:1");
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(listed("3 cats.pgm\n"), "4");
  EXPECT_TRUE(warned("line 1: '3 cats.pgm' is taken as one path")) << warnings;
}

TEST_F(ListFile, NumbersClassNames) {
  const std::string text = "d/a.pgm sea lion\nd/b c.pgm Cat\n";
  EXPECT_EQ(listed(text), "1:1 2:0");
  EXPECT_EQ(open("list.txt")->info().class_names, (std::vector<std::string>{"Cat", "sea lion"}));
  options.class_names = folder.write("names", "sea lion\r\ndog\r\ncat, a small one\r\n");
  EXPECT_EQ(listed(text), "1:0 2:2");
  EXPECT_TRUE(list_refused("d/a.pgm dogs\n", {"'dogs'", "did you mean 'dog'"}));
}

TEST_F(ListFile, NamesTheLineOfEachFault) {
  EXPECT_TRUE(list_refused("d/gone.pgm 1\nd/a.pgm 2\n", {"list.txt: line 1", "'d/gone.pgm'"}));
  EXPECT_TRUE(list_refused("d/a.pgm 1\n\nTotal 1\n", {"line 3", "Total"}));
  EXPECT_TRUE(list_refused("d/a.pgm 1\nd/a.pgm\n", {"line 2", "no label"}));
  EXPECT_TRUE(list_refused("d/a.pgm 1\nd/a.pgm 2\nd/a.pgm N/A\n", {"line 3", "'N/A'"}));
  EXPECT_TRUE(list_refused("d/a.pgm 1\nd/a.pgm 2\nd/a.pgm 2.5\n", {"line 3", "'2.5'"}));
  EXPECT_TRUE(list_refused("d/a.pgm;1,5\n", {"line 1", "'1,5'"}));
  EXPECT_TRUE(list_refused("d/a.pgm 1 2\n", {"line 1", "could be the label"}));
  EXPECT_TRUE(list_refused("cat\ndog\n", {"line 1", "`data_root`"}));
  EXPECT_TRUE(list_refused("\n", {"empty"}));
  EXPECT_TRUE(list_refused("\x08\7\1\2", {"not a text file"}));
  folder.write("d/cut.pgm", "P5 4 2 255\nab");
  EXPECT_TRUE(list_refused("d/a.pgm 1\nd/cut.pgm 2\n", {"line 2", "cut.pgm", "truncated"}));
}

TEST_F(ListFile, SkipsAndCountsBadEntriesWhenAsked) {
  folder.write("d/empty.pgm", "");
  options.skip_bad = true;
  EXPECT_EQ(listed("d/gone.pgm 1\nd/a.pgm 2\nd/empty.pgm 3\nd/a.pgm x\nd/b c.pgm 5\n"), "1:2 2:5");
  EXPECT_TRUE(warned("skipped 3 bad entries")) << warnings;
  options.samples = 1;
  EXPECT_EQ(listed("d/empty.pgm 3\nd/a.pgm 2\n"), "1:2");
  EXPECT_TRUE(list_refused("d/empty.pgm 3\n", {"no readable samples"}));
}

TEST_F(ListFile, TakesARootAnOffsetValuesAndMasks) {
  options.data_root = folder.path("d");
  options.label_offset = 1;
  EXPECT_EQ(listed("a.pgm 7\n"), "1:8");
  listed("a.pgm 0.25\nb c.pgm 2\n");
  EXPECT_EQ(open("list.txt")->label_kind(), LabelKind::kValues);
  EXPECT_EQ(scalar_of(open("list.txt")->read(1).truth.target), 2);
  listed("a.pgm,b c.pgm\n");
  EXPECT_EQ(open("list.txt")->label_kind(), LabelKind::kMask);
  EXPECT_EQ(to_ints(open("list.txt")->read(0).truth.target), Ints(8, 3));
}

TEST_F(Datasets, FolderPassesOverAndCountsStrayFiles) {
  picture("f/b.PGM", 2);
  picture("f/a.pgm", 1);
  for (const char* name : {"f/Thumbs.db", "f/._a.pgm", "f/notes.txt"}) folder.write(name, "?");
  EXPECT_EQ(summary("f"), "1 2");
  EXPECT_TRUE(warned("3 stray files")) << warnings;
  folder.write("g/notes.txt", "?");
  EXPECT_TRUE(refused("g", {"empty", "notes.txt"}));
  EXPECT_TRUE(refused("absent", {"absent", "cannot open"}));
}

TEST_F(Datasets, ClassFoldersAreNumberedByOrderByNumberOrByName) {
  picture("f/dog/more/a.pgm", 2);
  picture("f/cat/a.pgm", 1);
  picture("f/preview.pgm", 9);
  picture("f/.cache/a.pgm", 9);
  EXPECT_EQ(summary("f"), "1:0 2:1");
  picture("g/10/a.pgm", 1);
  picture("g/2/a.pgm", 2);
  EXPECT_EQ(summary("g"), "1:10 2:2");
  picture("h/images/a.pgm", 1);
  EXPECT_EQ(summary("h"), "1");
  options.class_names = folder.write("names", "dog barks\nowl hoots\ncat purrs\n");
  EXPECT_EQ(summary("f"), "1:2 2:0");
}

TEST_F(Datasets, FolderTakesLabelsFromAnotherFile) {
  picture("f/a.pgm", 1);
  picture("f/b.pgm", 2);
  options.labels = folder.write("rows.txt", "label\n5\n6\n");
  EXPECT_EQ(summary("f"), "1:5 2:6");
  options.labels = folder.write("list.csv", "b.pgm,4\n");
  EXPECT_EQ(summary("f"), "2:4");
  options.labels = folder.write("short.txt", "5\n");
  EXPECT_TRUE(refused("f", {"short.txt", "1 labels for 2 samples"}));
}

TEST_F(Datasets, YoloLabelsBecomePixels) {
  picture("y/images/val/a.pgm", 1);
  picture("y/images/val/b.pgm", 2);
  folder.write("y/labels/train/a.txt", "9 0.5 0.5 1 1\n");
  folder.write("y/labels/val/a.txt", "3 0.5 0.75 0.5 0.5\r\n\r\n");
  EXPECT_EQ(summary("y"), "1:3[1,1,2,1] 2");
  folder.write("y/labels/val/b.txt", "\n0 2 1 2 1\n");
  EXPECT_TRUE(refused("y", {"b.txt: line 2", "fraction"}));
}

TEST_F(Datasets, EveryImageNeedsItsMask) {
  picture("s/images/a.pgm", 1);
  picture("s/masks/a.pgm", 4);
  EXPECT_EQ(open("s")->read(0).truth.target.shape(), (Shape{2, 4}));
  picture("s/images/b.pgm", 2);
  EXPECT_TRUE(refused("s", {"b.pgm", "masks"}));
}

TEST_F(Datasets, CocoCategoriesLoseTheirGaps) {
  picture("val/a.pgm", 1);
  picture("val/b.pgm", 2);
  const std::string clean = R"({
    "images": [{"id": 9, "file_name": "b.pgm"}, {"id": 5, "file_name": "a.pgm", "width": 4, "height": 2}],
    "categories": [{"id": 13, "name": "sign"}, {"id": 1, "name": "person"}],
    "annotations": [{"image_id": 5, "category_id": 13, "bbox": [1, 0, 3, 2], "iscrowd": 1}]})";
  constexpr std::string_view kFile = "annotations/instances_val.json";
  const auto with = [&](std::string_view from, std::string_view to) {
    folder.write(kFile, std::string(clean).replace(clean.find(from), from.size(), to));
    return kFile;
  };
  const std::string expected = "1:1[1,0,3,2]* 2";
  EXPECT_EQ(summary(with("{", "\xef\xbb\xbf{")), expected);
  EXPECT_EQ(summary(with("\"image_id\": 5", "\"image_id\": \"5\"")), expected);
  EXPECT_EQ(summary(with("\"id\": 5", "\"id\": 5.0")), expected);
  EXPECT_EQ(summary(with("\"iscrowd\": 1", "\"iscrowd\": true")), expected);
  EXPECT_TRUE(
      refused(with("\"image_id\": 5", "\"image_id\": 6"), {"annotations[0]", "image_id 6"}));
  EXPECT_TRUE(refused(with("13, \"bbox", "2, \"bbox"), {"annotations[0]", "category_id 2"}));
  EXPECT_TRUE(refused(with("3, 2]", "3]"), {"annotations[0]", "bbox"}));
  EXPECT_TRUE(refused(with("\"id\": 9", "\"id\": 5"), {"images[1]", "twice"}));
  EXPECT_TRUE(refused(with("b.pgm", "c.pgm"), {"images[0]", "c.pgm", "`data_root`"}));
  EXPECT_TRUE(refused(with("\"width\": 4", "\"width\": 8"), {"a.pgm", "8x2"}));
  EXPECT_TRUE(refused(with("\"categories\"", "\"classes\""), {"no list 'categories'"}));
  EXPECT_TRUE(refused(with("}]}", "},]}"), {"not valid JSON", "line 4"}));
  options.class_names = folder.write("names", "sign\nperson\n");
  EXPECT_EQ(summary(with("{", "{")), "1:0[1,0,3,2]* 2");
}

TEST_F(Datasets, ArraysCountSamplesAlongTheirFirstAxis) {
  const Tensor x = Tensor::of<float>({3, 2}, {1, 0, 2, 0, 3, 0});
  const Tensor y = Tensor::of<uint8_t>({3}, {1, 0, 1});
  write_npy(folder.path("x.npy"), x);
  write_npy(folder.path("hot.npy"), Tensor::of<float>({3, 2}, {0, 1, 1, 0, 0, 1}));
  write_npz(folder.path("a.npz"), {{"x", x}, {"labels", y}});
  write_npz(folder.path("b.npz"), {{"y", y}, {"x", x}});
  write_npz(folder.path("c.npz"), {{"x", x}, {"z", Tensor(DType::kInt8, {2})}});
  EXPECT_EQ(summary("x.npy"), "1 2 3");
  EXPECT_EQ(summary("a.npz"), "1:1 2:0 3:1");
  EXPECT_TRUE(refused("c.npz", {"'z' has 2 samples", "'x' has 3"}));
  options.labels = "y";
  EXPECT_EQ(summary("b.npz"), "1:1 2:0 3:1");
  options.labels = folder.path("hot.npy");
  EXPECT_EQ(summary("x.npy"), "1:1 2:0 3:1");
  options.labels = folder.path("x.npy");
  EXPECT_EQ(open("x.npy")->label_kind(), LabelKind::kValues);
}

TEST_F(Datasets, FolderOfArchivesMayVaryInLength) {
  for (const int64_t length : {1, 7}) {
    write_npz(
        folder.path(std::to_string(length) + ".npz"),
        {{"ids", Tensor::of({1, length}, Ints(length, length))}, {"label", Tensor::scalar(4)}});
  }
  EXPECT_EQ(summary(""), "1:4 7:4");
  EXPECT_EQ(open("")->label_kind(), LabelKind::kClass);
  EXPECT_EQ(open("")->read(1).inputs[0].tensor.shape(), (Shape{1, 7}));
}

TEST(Mnist, GzippedIdxHoldsTheSameImagesAsThePngFiles) {
  const std::string root = testing::shared_path("data/mnist-test");
  OCTAVO_SKIP_WITHOUT(root);
  const auto files = open_dataset(root + "/labels.txt");
  const auto idx = open_dataset(root + "/t10k-images-idx3-ubyte.gz",
                                {.labels = root + "/t10k-labels-idx1-ubyte.gz"});
  EXPECT_EQ(idx->size(), 10000);
  for (int64_t i = 0; i < files->size(); i += 25) {
    EXPECT_EQ(idx->read(i).inputs[0].kind, SampleInput::Kind::kImage);
    EXPECT_TRUE(testing::near(idx->read(i).inputs[0].tensor, files->read(i).inputs[0].tensor, 0));
    EXPECT_EQ(idx->read(i).truth.label, files->read(i).truth.label);
  }
}

TEST(SpreadIndices, FavoursNoClassWhetherSortedOrInterleaved) {
  Ints sorted(10);
  Ints interleaved(10);
  for (const int64_t index : spread_indices(2000, 200)) {
    ++sorted[index / 200];
    ++interleaved[index % 10];
  }
  EXPECT_EQ(sorted, Ints(10, 20));
  // A fixed stride of 10 would put all 200 in one class; chance alone would stray by about 4.
  for (const int64_t count : interleaved) EXPECT_NEAR(count, 20, 2);
  EXPECT_EQ(spread_indices(3, 8), (Ints{0, 1, 2}));
  EXPECT_EQ(spread_indices(0, 8), Ints{});
}

}  // namespace
}  // namespace octavo
