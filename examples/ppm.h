/* Reads PPM images, so that the examples need no image library. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

/* Returns the RGB pixels of a binary PPM file, or NULL if it cannot read the file. The file must
 * have no comments. The caller frees the pixels. */
static inline unsigned char* read_ppm(const char* path, int* width, int* height) {
  FILE* file = fopen(path, "rb");
  if (!file) return NULL;
  unsigned char* pixels = NULL;
  int most = 0;
  if (fscanf(file, "P6 %5d %5d %3d%*c", width, height, &most) == 3 && *width > 0 && *height > 0 &&
      most == 255) {
    const size_t size = (size_t)*width * (size_t)*height * 3;
    pixels = (unsigned char*)malloc(size);
    if (pixels && fread(pixels, 1, size, file) != size) {
      free(pixels);
      pixels = NULL;
    }
  }
  fclose(file);
  return pixels;
}
