// A profile, as the text of a file.
#pragma once

#include <string>

#include "octavo/profile.h"

namespace octavo {

std::string profile_csv(const Profile& profile);
std::string profile_trace(const Profile& profile);
std::string profile_dot(const Profile& profile);
std::string profile_svg(const Profile& profile);

}  // namespace octavo
