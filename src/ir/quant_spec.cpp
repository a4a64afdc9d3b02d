#include "ir/quant_spec.h"

namespace octavo {

QuantSpec QuantSpec::per_axis(int64_t along) const {
  QuantSpec spec = *this;
  spec.granularity = Granularity::kAxis;
  spec.axis = along;
  return spec;
}

bool QuantSpec::is_signed() const {
  return storage == DType::kInt8 || storage == DType::kInt16 || storage == DType::kInt32;
}

int64_t QuantSpec::min() const {
  if (!is_signed()) return 0;
  return symmetric ? -max() : -max() - 1;
}

}  // namespace octavo
