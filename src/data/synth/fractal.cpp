#include "data/synth/fractal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

namespace octavo {
namespace {

// Random numbers that are the same with every compiler. The standard fixes the engine's numbers,
// but neither those of its distributions nor the order in which arguments are evaluated. So no call
// in this file draws a number in more than one of its arguments.
class Random {
 public:
  Random(uint64_t seed, int64_t index) {
    std::seed_seq words{seed, seed >> 32, static_cast<uint64_t>(index)};
    engine_.seed(words);
  }

  float unit() { return static_cast<float>(engine_() >> 8) * 0x1p-24F; }
  float between(float low, float high) { return low + (high - low) * unit(); }
  float around_zero() { return between(-1, 1); }
  float mostly_small() {
    const float value = unit();
    return value * value;
  }
  int64_t below(int64_t count) { return static_cast<int64_t>(engine_()) % count; }

 private:
  std::mt19937 engine_;
};

using Colour = std::array<float, 3>;  // From 0 to 1.

Colour blend(const Colour& from, const Colour& to, float share) {
  const auto channel = [&](int c) { return from[c] + share * (to[c] - from[c]); };
  return {channel(0), channel(1), channel(2)};
}

struct Point {
  float x = 0;
  float y = 0;

  float dot(Point other) const { return x * other.x + y * other.y; }
};

Point direction(Random& random) {
  const float t = random.around_zero();
  return {(1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)};
}

// A triangle wave between 0 and 1, with a period of 1.
float zigzag(float position) { return 2 * std::abs(position - std::floor(position) - 0.5F); }

struct AffineMap {
  Point for_x;
  Point for_y;
  Point shift;
  float threshold = 0;  // The sum of the chances of this map and those before it.

  Point operator()(Point p) const { return {for_x.dot(p) + shift.x, for_y.dot(p) + shift.y}; }
};

// Returns an iterated function system. Each map rotates, shrinks and rotates again, so all of them
// contract, and the attractor lies near the unit disc.
std::vector<AffineMap> contractions(Random& random) {
  std::vector<AffineMap> maps(2 + random.below(6));
  float total = 0;
  for (AffineMap& map : maps) {
    const Point u = direction(random);
    const Point v = direction(random);
    const float major = random.between(0.45F, 0.85F) * (random.below(2) == 0 ? 1.0F : -1.0F);
    const float minor = major * random.around_zero();
    const float max_shift = 1.1F - std::abs(major);
    total += std::abs(major * minor) + 0.01F;
    map = {{major * v.x * u.x + minor * v.y * u.y, major * v.x * u.y - minor * v.y * u.x},
           {major * v.y * u.x - minor * v.x * u.y, major * v.y * u.y + minor * v.x * u.x},
           {max_shift * random.around_zero(), max_shift * random.around_zero()},
           total};
  }
  return maps;
}

class Painter {
 public:
  Painter(int64_t height, int64_t width, const Random& random)
      : random_(random),
        height_(height),
        width_(width),
        side_(std::sqrt(static_cast<float>(height * width))),
        pixels_(height * width) {
    const float saturation = 0.05F + 0.4F * random_.mostly_small();
    const float key = random_.between(0.3F, 0.65F);
    const float contrast = random_.between(0.25F, 0.6F);
    for (Colour& colour : palette_) {
      const float grey = key + contrast * random_.around_zero();
      const float warmth = saturation * random_.between(-0.7F, 1);
      const float green = saturation * random_.between(-0.4F, 0.4F);
      colour = {grey + warmth - green, grey + green, grey - warmth - green};
    }
  }

  Tensor paint() {
    paint_clouds();
    const auto shapes = static_cast<int>(4 + 300 * random_.mostly_small());
    for (int i = 0; i < shapes; ++i) paint_shape(i);
    for (int64_t i = random_.below(4); i >= 0; --i) paint_attractor();
    return blurred_bytes();
  }

 private:
  Colour some_colour() {
    Colour colour = palette_[random_.below(std::ssize(palette_))];
    const float light = 0.15F * random_.around_zero();
    for (float& channel : colour) channel += light;
    return colour;
  }

  Point some_place() {
    return {random_.unit() * static_cast<float>(width_),
            random_.unit() * static_cast<float>(height_)};
  }

  // Octaves of interpolated noise, each weaker than the one before.
  std::vector<float> fractal_noise(float roughness) {
    std::vector<float> noise(pixels_.size());
    float strength = 1;
    for (int64_t cell = std::max(height_, width_) / 2; cell > 0; cell /= 2, strength *= roughness) {
      const int64_t columns = width_ / cell + 2;
      std::vector<float> knots(columns * (height_ / cell + 2));
      for (float& knot : knots) knot = strength * random_.around_zero();
      const float inverse_cell = 1 / static_cast<float>(cell);
      for (int64_t y = 0; y < height_; ++y) {
        const float* above = &knots[y / cell * columns];
        const float down = static_cast<float>(y % cell) * inverse_cell;
        const auto at = [&](int64_t i) {
          return above[i] + down * (above[i + columns] - above[i]);
        };
        for (int64_t start = 0, i = 0; start < width_; start += cell, ++i) {
          const float slope = (at(i + 1) - at(i)) * inverse_cell;
          float value = at(i);
          for (int64_t x = start; x < std::min(start + cell, width_); ++x, value += slope) {
            noise[y * width_ + x] += value;
          }
        }
      }
    }
    return noise;
  }

  void paint_clouds() {
    const std::vector<float> noise = fractal_noise(random_.between(0.4F, 0.75F));
    const std::array colours = {some_colour(), some_colour()};
    const float sharpness = 0.4F + 3 * random_.mostly_small();
    for (size_t i = 0; i < noise.size(); ++i) {
      const float share = std::clamp(0.5F + sharpness * noise[i], 0.0F, 1.0F);
      pixels_[i] = blend(colours[0], colours[1], share);
    }
    texture_ = fractal_noise(random_.between(0.7F, 1));
  }

  // An ellipse or a rectangle with a gradient, stripes, a grid or grain. Later ones are smaller.
  void paint_shape(int rank) {
    const Point centre = some_place();
    const Point along = direction(random_);
    const bool round = random_.below(2) == 0;
    const Point axis = !round && random_.below(2) == 0 ? Point{1, 0} : along;
    const float length =
        side_ * random_.between(0.1F, 0.5F) / std::sqrt(1 + static_cast<float>(rank) / 2);
    const float breadth = length * (1 - 0.95F * random_.mostly_small());
    const std::array colours = {some_colour(), some_colour()};
    const int64_t pattern = random_.below(8);
    const float period = 2 + side_ / 8 * random_.mostly_small();
    const float grain = 0.3F * random_.mostly_small();

    const auto span = [&](float middle, int64_t size) {
      return std::pair(std::max<int64_t>(static_cast<int64_t>(middle - length - breadth), 0),
                       std::min(static_cast<int64_t>(middle + length + breadth) + 1, size));
    };
    const auto [top, bottom] = span(centre.y, height_);
    const auto [left, right] = span(centre.x, width_);
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        const Point offset{static_cast<float>(x) - centre.x, static_cast<float>(y) - centre.y};
        const Point p{offset.dot(axis), offset.dot({-axis.y, axis.x})};
        const Point q{p.x / length, p.y / breadth};
        if ((round ? q.dot(q) : std::max(q.x * q.x, q.y * q.y)) > 1) continue;
        const float noise = texture_[y * width_ + x];
        const float share = pattern == 0 ? std::floor(1.99F * zigzag(p.x / period + grain * noise))
                            : pattern == 1 ? zigzag(p.x / period) * zigzag(p.y / period)
                                           : 0.3F * (1 + q.y);
        Colour& pixel = pixels_[y * width_ + x] = blend(colours[0], colours[1], share);
        for (float& channel : pixel) channel += grain * noise;
      }
    }
  }

  // Draws an attractor by the chaos game. A point's colour blends those of the last maps applied.
  void paint_attractor() {
    const std::vector<AffineMap> maps = contractions(random_);
    std::vector<Colour> colours(maps.size());
    for (Colour& colour : colours) colour = some_colour();
    const Point centre = some_place();
    const float radius = side_ * random_.between(0.4F, 1.2F);
    const auto count = static_cast<int64_t>(radius * radius * random_.between(0.2F, 1));
    Point point;
    Colour colour = colours[0];
    for (int64_t i = 0; i < count; ++i) {
      const float draw = random_.between(0, maps.back().threshold);
      size_t chosen = 0;
      while (chosen + 1 < maps.size() && maps[chosen].threshold < draw) ++chosen;
      point = maps[chosen](point);
      colour = blend(colour, colours[chosen], 0.5F);
      const auto x = static_cast<int64_t>(centre.x + radius * point.x);
      const auto y = static_cast<int64_t>(centre.y + radius * point.y);
      if (x >= 0 && x < width_ && y >= 0 && y < height_) pixels_[y * width_ + x] = colour;
    }
  }

  // Returns the image as uint8, blurred by a random amount.
  Tensor blurred_bytes() {
    const float softness = random_.unit();
    Tensor image(DType::kUInt8, {height_, width_, 3});
    uint8_t* out = image.values<uint8_t>().data();
    const auto at = [&](int64_t y, int64_t x) -> const Colour& {
      return pixels_[std::clamp<int64_t>(y, 0, height_ - 1) * width_ +
                     std::clamp<int64_t>(x, 0, width_ - 1)];
    };
    for (int64_t y = 0; y < height_; ++y) {
      for (int64_t x = 0; x < width_; ++x) {
        const Colour around = blend(blend(at(y - 1, x), at(y + 1, x), 0.5F),
                                    blend(at(y, x - 1), at(y, x + 1), 0.5F), 0.5F);
        for (const float channel : blend(at(y, x), around, 0.8F * softness)) {
          *out++ = static_cast<uint8_t>(std::clamp(256 * channel, 0.0F, 255.0F));
        }
      }
    }
    return image;
  }

  Random random_;
  int64_t height_;
  int64_t width_;
  float side_;  // The side of a square of the same area.
  std::vector<Colour> pixels_;
  std::vector<float> texture_;
  std::array<Colour, 6> palette_{};
};

}  // namespace

Tensor fractal_image(int64_t height, int64_t width, uint64_t seed, int64_t index) {
  return Painter(height, width, Random(seed, index)).paint();
}

}  // namespace octavo
