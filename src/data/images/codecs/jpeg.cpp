#include <array>
#include <csetjmp>
#include <cstdio>

// jerror.h depends on the settings in jpeglib.h.
#include <jpeglib.h>
//
#include <jerror.h>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/function_ref.h"
#include "base/limits.h"
#include "data/images/codecs/codecs.h"

namespace octavo {
namespace {

class JpegReader {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
    progress_.progress_monitor = limit_scans;
  }
  ~JpegReader() { jpeg_destroy_decompress(&state_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  void read_header(ByteSpan bytes) {
    guarded([&] {
      jpeg_create_decompress(&state_);
      state_.progress = &progress_;
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&state_, TRUE);
    });
  }

  // Returns grey, RGB or CMYK pixels.
  Tensor read_pixels() {
    Tensor image = new_image(state_.image_height, state_.image_width, state_.num_components);
    const size_t row_size = size_t{state_.image_width} * state_.num_components;
    uint8_t* pixels = image.values<uint8_t>().data();
    if (state_.out_color_space == JCS_UNKNOWN) {
      unsupported("a JPEG of {} components is not supported", state_.num_components);
    }
    guarded([&] {
      jpeg_start_decompress(&state_);
      while (state_.output_scanline < state_.output_height) {
        JSAMPROW row = pixels + state_.output_scanline * row_size;
        jpeg_read_scanlines(&state_, &row, 1);
      }
    });
    return image;
  }

  ByteSpan exif() const {
    constexpr std::string_view kPrefix("Exif\0\0", 6);
    for (auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const ByteSpan data = std::as_bytes(std::span(marker->data, marker->data_length));
      if (as_text(data).starts_with(kPrefix)) return data.subspan(kPrefix.size());
    }
    return {};
  }

 private:
  // libjpeg leaves by longjmp, so `calls` may own nothing that has a destructor.
  void guarded(FunctionRef<void()> calls) {
    if (setjmp(escape_) != 0) {
      limits::kJpegScans.check(state_.input_scan_number, "the JPEG", "save it as a baseline JPEG");
      const int code = errors_.msg_code;
      if (code == JERR_OUT_OF_MEMORY) out_of_memory();
      if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED) {
        unsupported("this kind of JPEG is not supported ({}); save it as PNG", message_.data());
      }
      fail("the JPEG is truncated or damaged ({})", message_.data());
    }
    calls();
  }

  static void give_up(j_common_ptr state) {
    auto* reader = static_cast<JpegReader*>(state->client_data);
    state->err->format_message(state, reader->message_.data());
    std::longjmp(reader->escape_, 1);
  }

  // After these warnings libjpeg would make up the missing pixels. The others are harmless.
  static void on_message(j_common_ptr state, int level) {
    const int code = state->err->msg_code;
    if (level < 0 &&
        (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
         code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC)) {
      give_up(state);
    }
  }

  static void limit_scans(j_common_ptr state) {
    const int scan = static_cast<JpegReader*>(state->client_data)->state_.input_scan_number;
    if (scan > limits::kJpegScans.max) ERREXIT1(state, JERR_BAD_SCAN_SCRIPT, scan);
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

// JPEG files hold CMYK as Photoshop writes it: 255 is no ink.
Tensor cmyk_to_rgb(const Tensor& cmyk) {
  Tensor rgb = new_image(cmyk.shape()[0], cmyk.shape()[1], 3);
  const auto inks = cmyk.values<uint8_t>();
  uint8_t* out = rgb.values<uint8_t>().data();
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (size_t c = 0; c < 3; ++c) *out++ = (inks[i + c] * inks[i + 3] + 127) / 255;
  }
  return rgb;
}

}  // namespace

Tensor decode_jpeg(ByteSpan bytes, ImageUse /*use*/) {
  JpegReader reader;
  reader.read_header(bytes);
  const Tensor image = reader.read_pixels();
  return turn_upright(image.shape()[2] == 4 ? cmyk_to_rgb(image) : image, reader.exif());
}

}  // namespace octavo
