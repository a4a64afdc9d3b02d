// Draws a profile as a graph with a box for each step (a fused layer), shaded by its cost: as a
// file in Graphviz's DOT language, or as SVG.
#pragma once

#include <string>

#include "octavo/profile.h"

namespace octavo {

std::string profile_dot(const Profile& profile);
std::string profile_svg(const Profile& profile);

}  // namespace octavo
