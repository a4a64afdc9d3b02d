/* The types that the C API and the interface of extensions share. */
#pragma once
/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include <stddef.h>
#include <stdint.h>

#define OCTAVO_C_PUBLIC __attribute__((visibility("default")))

typedef enum octavo_dtype {
  OCTAVO_FLOAT32 = 0,
  OCTAVO_FLOAT64 = 1,
  OCTAVO_FLOAT16 = 2,
  OCTAVO_BFLOAT16 = 3,
  OCTAVO_INT8 = 4,
  OCTAVO_INT16 = 5,
  OCTAVO_INT32 = 6,
  OCTAVO_INT64 = 7,
  OCTAVO_UINT8 = 8,
  OCTAVO_UINT16 = 9,
  OCTAVO_UINT32 = 10,
  OCTAVO_UINT64 = 11,
  OCTAVO_BOOL = 12
} octavo_dtype;

#define OCTAVO_MAX_RANK 8

/* A dense row-major array that does not own its data. The data is aligned for its type. */
typedef struct octavo_tensor {
  int32_t dtype; /* An octavo_dtype. */
  int32_t rank;
  int64_t shape[OCTAVO_MAX_RANK];
  void* data;
} octavo_tensor;

/* Returns the number of elements, or -1 if the rank or a dimension is unknown. */
static inline int64_t octavo_element_count(const octavo_tensor* tensor) {
  int64_t count = tensor->rank < 0 ? -1 : 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis) {
    if (tensor->shape[axis] < 0) return -1;
    count *= tensor->shape[axis];
  }
  return count;
}
/* NOLINTEND(modernize-*,readability-identifier-naming) */
