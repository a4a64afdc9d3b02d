// Parses the values of options that may differ from input to input, as in --shape a[1,8],b[1,4].
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options/arguments.h"
#include "octavo/tensor_info.h"

namespace octavo::cli {

// The part of an option that is for one tensor: a[1,8] has the name "a" and the value "1,8".
struct Group {
  std::string name;  // Empty if the value does not say which tensor it is for.
  std::string value;

  friend bool operator==(const Group&, const Group&) = default;
};

// Reads "VALUE", "NAME=VALUE", "a(VALUE),b[VALUE]" and "(VALUE),[VALUE]".
std::vector<Group> parse_groups(std::string_view text);

// Calls `read` for each group of each use of an option, and puts the option's name before any
// error.
void for_each_group(const Arguments& arguments, std::string_view option,
                    const std::function<void(const Group&)>& read);

// Reads "1,3,224,224" or "1x3x224x224". A dynamic size is ?, -1, a name, or a range such as 8..64,
// whose bounds are dropped. A range of one size, such as 8..8, is that size.
PartialShape parse_shape(std::string_view text);
Dimension parse_dimension(std::string_view text);

}  // namespace octavo::cli
