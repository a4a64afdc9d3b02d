// Escapes text that comes from users' files, such as the names of layers, so that a terminal or a
// document shows it as text and never acts on it.
#pragma once

#include <string>
#include <string_view>

namespace octavo {

// Returns valid UTF-8 on one line. Each byte of a control character, of a line separator, of a
// bidirectional mark, embedding, override or isolate, and of invalid UTF-8 is written as \xNN.
std::string visible_text(std::string_view text);

// Returns visible_text(), escaped for an element or a quoted attribute of HTML or SVG.
std::string escaped_markup(std::string_view text);

}  // namespace octavo
