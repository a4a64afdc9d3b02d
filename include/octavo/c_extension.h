/* Writing custom operators. An extension is a shared library that defines octavo_extension(). It
 * needs this header alone, and links nothing of Octavo's. */
#pragma once
/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include "octavo/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases keep loading extensions of earlier versions. */
#define OCTAVO_EXTENSION_VERSION 1

/* An attribute of a node. One of the three lists is set, and a scalar is a list of one value. */
typedef struct octavo_attribute {
  const char* name;
  size_t count;
  const int64_t* ints;
  const float* floats;
  const char* const* strings;
} octavo_attribute;

/* The node to infer or run, valid only during the call. An omitted input has a rank of -1. */
typedef struct octavo_call {
  int64_t opset; /* The version of the operator's domain that the model asks for. */
  const octavo_attribute* attributes;
  size_t attribute_count;
  const octavo_tensor* inputs;
  size_t input_count;
  octavo_tensor* outputs;
  size_t output_count;
} octavo_call;

/* Both functions return NULL on success, or an error message that outlives the call. They are
 * called from several threads at once, and must give the same outputs for the same inputs. */
typedef struct octavo_operator {
  const char* domain; /* As in the ONNX node, such as "com.example". Not "" or "ai.onnx". */
  const char* name;

  /* Checks the inputs, and sets the type, rank and shape of each output. A dimension that is not
   * known yet is -1, and only constant inputs have data. Before a run, everything is known. */
  const char* (*infer)(const octavo_call* call);

  /* Fills the outputs, which are allocated as infer() has just described them. */
  const char* (*run)(const octavo_call* call);
} octavo_operator;

typedef struct octavo_operators {
  uint32_t version; /* OCTAVO_EXTENSION_VERSION */
  const octavo_operator* operators;
  size_t count;
} octavo_operators;

/* The result must last as long as the process. */
OCTAVO_C_PUBLIC const octavo_operators* octavo_extension(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */
