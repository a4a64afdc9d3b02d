// The report's page. Its sources are in page/, and draw everything from one JSON object.
#pragma once

#include <string>
#include <vector>

#include "base/shape.h"
#include "render/json_text.h"

namespace octavo {

std::string render_page(const std::string& title, const JsonText& data);

// Where the page draws each layer and edge, given the earlier layers that each reads.
JsonText graph_picture(const std::vector<Ints>& inputs);

// A small copy of an image, uint8 [height, width, 1 or 3], as a data: URL.
std::string thumbnail_url(const Tensor& image);

// The same of the whole image, and larger.
std::string preview_url(const Tensor& image);

}  // namespace octavo
