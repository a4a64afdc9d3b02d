/* Classifies an image through the C API, with the preprocessing and class names that the model
 * stores. Usage: classify model.oct image.ppm */
#include <octavo/octavo_c.h>

#include "ppm.h"

static void quit(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(2);
}

static void check(octavo_status status) {
  if (status != OCTAVO_OK) quit(octavo_last_error());
}

int main(int argc, char** argv) {
  if (argc != 3) quit("usage: classify MODEL.oct IMAGE.ppm");
  int width = 0;
  int height = 0;
  unsigned char* pixels = read_ppm(argv[2], &width, &height);
  if (!pixels) quit("cannot read the image as a binary PPM");
  const octavo_tensor image = {OCTAVO_UINT8, 3, {height, width, 3}, pixels};

  octavo_model* model = NULL;
  octavo_request* request = NULL;
  octavo_tensor* input = NULL;
  const octavo_tensor* scores = NULL;
  check(octavo_model_open(argv[1], NULL, &model));
  check(octavo_request_create(model, 0, &request));
  check(octavo_model_preprocess(model, "", &image, &input));
  check(octavo_request_set_input(request, "", input));
  check(octavo_request_run(request, &scores));

  if (scores->dtype != OCTAVO_FLOAT32) quit("the scores are not float32");
  const float* values = scores->data;
  size_t best = 0;
  for (int64_t i = 1; i < octavo_element_count(scores); ++i) {
    if (values[i] > values[best]) best = (size_t)i;
  }
  const char* name = octavo_model_class_name(model, best);
  printf("%zu %s\n", best, name ? name : "");

  octavo_tensor_free(input);
  octavo_request_destroy(request);
  octavo_model_close(model);
  free(pixels);
  return 0;
}
