// Putting users' text into documents, where it must stay text.
#pragma once

#include <string>
#include <string_view>

namespace octavo {

// Valid UTF-8 on one line: control characters and stray bytes are written as \xNN.
std::string visible_text(std::string_view text);

// Visible text for an element or a quoted attribute of HTML or SVG.
std::string escaped_markup(std::string_view text);

}  // namespace octavo
