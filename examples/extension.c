/* An extension, to load with --extension. It defines the custom operator com.example.Threshold,
 * which keeps the values above its attribute `level`, and sets the others to 0. */
#include <octavo/c_extension.h>
#include <string.h>

static const float* level_of(const octavo_call* call) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    const octavo_attribute* attribute = &call->attributes[i];
    if (strcmp(attribute->name, "level") == 0 && attribute->count == 1) return attribute->floats;
  }
  return NULL;
}

static const char* infer(const octavo_call* call) {
  if (call->input_count != 1 || call->output_count != 1) return "it has one input and one output";
  if (call->inputs[0].dtype != OCTAVO_FLOAT32) return "the input must be float32";
  if (!level_of(call)) return "the attribute 'level' must be a float";
  call->outputs[0] = call->inputs[0];
  return NULL;
}

static const char* run(const octavo_call* call) {
  const float level = *level_of(call);
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  const int64_t count = octavo_element_count(&call->inputs[0]);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] > level ? x[i] : 0;
  return NULL;
}

const octavo_operators* octavo_extension(void) {
  static const octavo_operator operators[] = {{"com.example", "Threshold", infer, run}};
  static const octavo_operators extension = {OCTAVO_EXTENSION_VERSION, operators, 1};
  return &extension;
}
