// Layouts, which name the axes of a tensor: "NCHW", "nc??", "N...C" or "[batch,time,feature]".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// The short form has a character for each axis, and the bracket form a list of names. Case does not
// matter, B and BATCH stand for N, and CHANNEL(S), HEIGHT, WIDTH and DEPTH for C, H, W and D. "?"
// is one axis without a name, and a single "..." any number of them.
class Layout {
 public:
  // The empty layout, which is the same as "...".
  Layout() = default;

  // Throws if `text` breaks the grammar.
  explicit Layout(std::string_view text);

  // The layout of a tensor with no axes.
  static Layout scalar();

  bool empty() const { return *this == Layout(); }
  bool has(std::string_view name) const;

  // Names after an ellipsis count from the end: C in "N...C" is -1. Throws if the name is absent.
  int64_t index_of(std::string_view name) const;

  // Returns the number of axes, or nothing if there is an ellipsis.
  std::optional<int64_t> rank() const;

  // The name of each axis of a tensor of this rank, or "?". Throws if the rank does not fit.
  std::vector<std::string> axes(int64_t rank) const;

  // Axis i of `target` is axis result[i] of this layout. Axes are matched by name, and the rest
  // keep their order. Throws if the two cannot describe the same tensor.
  std::vector<int64_t> permutation_to(const Layout& target, int64_t rank) const;

  // Returns text that the constructor reads back, such as "[N,C,?,?]" or "**SCALAR**".
  std::string to_string() const;

  friend bool operator==(const Layout&, const Layout&) = default;

 private:
  std::vector<std::string> leading_;
  bool ellipsis_ = true;
  std::vector<std::string> trailing_;
};

}  // namespace octavo
