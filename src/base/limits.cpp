#include "base/limits.h"

#include "base/error.h"

namespace octavo {

void Limit::refuse(uint64_t amount, std::string_view what, std::string_view remedy) const {
  unsupported("{}: {} {}, past the limit of {}; {}", what, amount, unit, max,
              remedy.empty() ? "check that the file is not damaged" : remedy);
}

}  // namespace octavo
