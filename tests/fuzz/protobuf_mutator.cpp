// Mutating protobuf messages without their schema. Bytes that parse as a message are taken for one.
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <random>

#include "fuzz/support.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace octavo::fuzz {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  // `place` stands for the field numbers that lead to this message. False if it is none.
  bool mutate(std::string& bytes, uint64_t place) {
    UnknownFieldSet message;
    if (bytes.empty() || !message.ParseFromString(bytes)) return false;
    const int index = choose_field(message);
    UnknownField& field = *message.mutable_field(index);
    const uint64_t inner = place * 1009 + field.number();
    remember(field, place);
    remember(field, ~inner);
    switch (below(16)) {
      case 0:
        message.DeleteSubrange(index, 1);
        break;
      case 1:
        message.AddField(recall(place));
        break;
      case 2:
        replace(message, index, recall(~inner));
        break;
      default:
        change(field, inner);
    }
    return message.SerializeToString(&bytes);
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  // Longer fields hold more to change, but weights should not draw all the attention.
  int choose_field(const UnknownFieldSet& message) {
    std::vector<double> weights;
    for (int i = 0; i < message.field_count(); ++i) {
      const UnknownField& field = message.field(i);
      const bool sized = field.type() == UnknownField::TYPE_LENGTH_DELIMITED;
      weights.push_back(sized ? std::clamp<double>(field.length_delimited().size() / 4.0, 1, 40)
                              : 3);
    }
    return std::discrete_distribution<int>(weights.begin(), weights.end())(random_);
  }

  // Fields that were seen at a place, in any input, are the best guess at what else may stand
  // there.
  static UnknownFieldSet& seen_at(uint64_t place) {
    static std::map<uint64_t, UnknownFieldSet> seen;
    constexpr uint64_t kPlaces = 4093;
    return seen[place % kPlaces];
  }

  void remember(const UnknownField& field, uint64_t place) {
    constexpr int kMaxKept = 256;
    UnknownFieldSet& seen = seen_at(place);
    if (seen.field_count() == kMaxKept) seen.DeleteSubrange(static_cast<int>(below(kMaxKept)), 1);
    seen.AddField(field);
  }

  const UnknownField& recall(uint64_t place) {
    const UnknownFieldSet& seen = seen_at(place);
    return seen.field(static_cast<int>(below(seen.field_count())));
  }

  static void replace(UnknownFieldSet& message, int index, const UnknownField& field) {
    UnknownFieldSet changed;
    for (int i = 0; i < message.field_count(); ++i) {
      changed.AddField(i == index ? field : message.field(i));
    }
    message.Swap(&changed);
  }

  uint64_t integer(uint64_t old) {
    switch (below(4)) {
      case 0:
        return old + below(5) - 2;
      case 1: {
        constexpr std::array kBits = {8, 16, 30, 31, 32, 47, 62, 63};
        const uint64_t edge = (uint64_t{1} << kBits[below(kBits.size())]) - below(2);
        return below(3) == 0 ? 0 - edge : edge;
      }
      case 2:
        return below(24);
      default:
        return below(6) - 2;
    }
  }

  uint32_t real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kEdges = {0.F,
                                   1.F,
                                   .5F,
                                   3.F,
                                   1e10F,
                                   Limits::denorm_min(),
                                   Limits::max(),
                                   Limits::infinity(),
                                   Limits::quiet_NaN()};
    const float edge = kEdges[below(kEdges.size())];
    return std::bit_cast<uint32_t>(below(3) == 0 ? -edge : edge);
  }

  void change(UnknownField& field, uint64_t place) {
    if (field.type() == UnknownField::TYPE_VARINT) field.set_varint(integer(field.varint()));
    if (field.type() == UnknownField::TYPE_FIXED32) field.set_fixed32(real());
    if (field.type() == UnknownField::TYPE_FIXED64) field.set_fixed64(integer(field.fixed64()));
    if (field.type() != UnknownField::TYPE_LENGTH_DELIMITED) return;
    std::string& bytes = *field.mutable_length_delimited();
    if (below(32) != 0 && mutate(bytes, place)) return;
    if (!bytes.empty() && bytes.size() % 4 == 0 && below(4) != 0) return change_element(bytes);
    const size_t size = bytes.size();
    bytes.resize(size + 8);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  // Takes the bytes for an array of numbers.
  void change_element(std::string& bytes) {
    const size_t width = bytes.size() % 8 == 0 && below(3) != 0 ? 8 : 4;
    char* element = &bytes[below(bytes.size() / width) * width];
    uint64_t value = 0;
    std::memcpy(&value, element, width);
    value = width == 4 && below(2) == 0 ? real() : integer(value);
    std::memcpy(element, &value, width);
  }

  std::minstd_rand random_;
};

}  // namespace

size_t mutate_protobuf(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::string bytes(text_of(data, size));
  if (seed % 32 == 0 || !Mutator(seed).mutate(bytes, 1) || bytes.size() > capacity) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace octavo::fuzz
