#include "learning/kernels/winograd_tiles.hpp"

#include <array>
#include <cstdint>
#include <utility>

#include "learning/base/prefetch.hpp"
#include "learning/base/vectorised.hpp"

namespace troupe::internal::winograd {
namespace {

/// Where a tile's first output lies.
struct corner {
  corner(const tiling& shape, std::size_t tile)
      : image(tile / shape.tiles_an_image()),
        line(tile % shape.tiles_an_image() / shape.tiles_across() * 2),
        column(tile % shape.tiles_across() * 2) {}

  std::size_t image;
  std::size_t line;
  std::size_t column;
};

/// The tile's four pixels, with `outside` for those beyond the edge.
template <class Value>
[[gnu::always_inline]] inline std::array<Value*, 4> pixels_of(const tiling& shape, Value* images,
                                                              corner at, Value* outside) {
  const std::size_t width = shape.output_width();
  Value* const first =
      images + ((at.image * shape.output_height() + at.line) * width + at.column) * shape.outputs;
  const bool has_right = at.column + 1 < width;
  const bool has_below = at.line + 1 < shape.output_height();
  return {first, has_right ? first + shape.outputs : outside,
          has_below ? first + width * shape.outputs : outside,
          has_right && has_below ? first + (width + 1) * shape.outputs : outside};
}

/// Asks for the two by two pixels that lie some lines below a tile. The CPU does not foresee so
/// many short runs, and a transform would mostly wait for them.
[[gnu::always_inline]] inline void prefetch_below(const float* images, corner at,
                                                  std::size_t height, std::size_t width,
                                                  std::size_t channels) {
  for (const std::size_t below : {4, 5}) {
    const std::size_t pixel = (at.image * height + at.line + below) * width + at.column;
    // This is beyond the last image at times, where no pointer may be made by adding.
    const auto place = reinterpret_cast<std::uintptr_t>(images) + pixel * channels * sizeof(float);
    prefetch(reinterpret_cast<const void*>(place), 2 * channels * sizeof(float));
  }
}

template <class Visit, std::size_t... Index>
auto for_each_index(std::index_sequence<Index...> /*indices*/, Visit visit) {
  return std::array{visit(std::integral_constant<std::size_t, Index>{})...};
}

/// Applies `map`, which takes `In` values to `Out`, down each column of a square and then along
/// each line. It has no loop, since the one round it would then not be vectorised.
template <std::size_t In, std::size_t Out, class Read, class Map, class Write>
void both_ways(Read read, Map map, Write write) {
  const auto columns = for_each_index(std::make_index_sequence<In>{}, [&](auto column) {
    return map([&](std::size_t line) { return read(line * In + column); });
  });
  for_each_index(std::make_index_sequence<Out>{}, [&](auto line) {
    const auto mapped = map([&](std::size_t column) { return columns[column][line]; });
    return for_each_index(std::make_index_sequence<Out>{}, [&](auto column) {
      write(line * Out + column, mapped[column]);
      return 0;
    });
  });
}

constexpr auto b_transposed = [](auto at) {
  return std::array{at(0) - at(2), at(1) + at(2), at(2) - at(1), at(1) - at(3)};
};
constexpr auto a_transposed = [](auto at) {
  return std::array{at(0) + at(1) + at(2), at(1) - at(2) - at(3)};
};
constexpr auto a_itself = [](auto at) {
  return std::array{at(0), at(0) + at(1), at(0) - at(1), -at(1)};
};
constexpr auto g_itself = [](auto at) {
  return std::array{at(0), (at(0) + at(2) + at(1)) / 2, (at(0) + at(2) - at(1)) / 2, at(2)};
};
constexpr auto g_transposed = [](auto at) {
  return std::array{at(0) + (at(1) + at(2)) / 2, (at(1) - at(2)) / 2, at(3) + (at(1) + at(2)) / 2};
};

}  // namespace

TROUPE_VECTORISED_WHOLE void transform_patches(const tiling& shape, const float* images,
                                               range tiles, const float* zeros, float* out) {
  const std::size_t channels = shape.inputs;
  const std::size_t plane = tiles.count * channels;
  for (std::size_t tile = tiles.first; tile < tiles.end(); ++tile, out += channels) {
    const corner at(shape, tile);
    prefetch_below(images, at, shape.height, shape.width, channels);
    std::array<const float*, planes> pixels;
    for (std::size_t place = 0; place < planes; ++place) {
      // On the padding before the image, these wrap round.
      const std::size_t line = at.line + place / 4 - shape.padding_down;
      const std::size_t column = at.column + place % 4 - shape.padding_across;
      pixels[place] =
          line < shape.height && column < shape.width
              ? images + ((at.image * shape.height + line) * shape.width + column) * channels
              : zeros;
    }
    TROUPE_INDEPENDENT
    for (std::size_t channel = 0; channel < channels; ++channel) {
      both_ways<4, 4>(
          [&](std::size_t place) { return pixels[place][channel]; }, b_transposed,
          [&](std::size_t place, float value) { out[place * plane + channel] = value; });
    }
  }
}

TROUPE_VECTORISED_WHOLE void gather_tiles(const tiling& shape, const float* products, range tiles,
                                          const float* bias, float* spare, float* images) {
  const std::size_t channels = shape.outputs;
  const std::size_t plane = tiles.count * channels;
  for (std::size_t tile = tiles.first; tile < tiles.end(); ++tile, products += channels) {
    const corner at(shape, tile);
    prefetch_below(images, at, shape.output_height(), shape.output_width(), channels);
    const std::array<float*, 4> pixels = pixels_of(shape, images, at, spare);
    TROUPE_INDEPENDENT
    for (std::size_t channel = 0; channel < channels; ++channel) {
      both_ways<4, 2>(
          [&](std::size_t place) { return products[place * plane + channel]; }, a_transposed,
          [&](std::size_t place, float value) { pixels[place][channel] = value + bias[channel]; });
    }
  }
}

TROUPE_VECTORISED_WHOLE void spread_tiles(const tiling& shape, const float* images, range tiles,
                                          const float* zeros, float* out) {
  const std::size_t channels = shape.outputs;
  const std::size_t plane = tiles.count * channels;
  for (std::size_t tile = tiles.first; tile < tiles.end(); ++tile, out += channels) {
    const corner at(shape, tile);
    prefetch_below(images, at, shape.output_height(), shape.output_width(), channels);
    const std::array<const float*, 4> pixels = pixels_of(shape, images, at, zeros);
    TROUPE_INDEPENDENT
    for (std::size_t channel = 0; channel < channels; ++channel) {
      both_ways<2, 4>(
          [&](std::size_t place) { return pixels[place][channel]; }, a_itself,
          [&](std::size_t place, float value) { out[place * plane + channel] = value; });
    }
  }
}

TROUPE_VECTORISED_WHOLE void transform_filters(std::span<const float> taps, bool turned,
                                               float* out) {
  const std::size_t count = taps.size() / 9;
  std::array<const float*, 9> starts;
  for (std::size_t tap = 0; tap < starts.size(); ++tap)
    starts[tap] = &taps[(turned ? 8 - tap : tap) * count];
  TROUPE_INDEPENDENT
  for (std::size_t index = 0; index < count; ++index) {
    both_ways<3, 4>([&](std::size_t tap) { return starts[tap][index]; }, g_itself,
                    [&](std::size_t place, float value) { out[place * count + index] = value; });
  }
}

TROUPE_VECTORISED_WHOLE void restore_filters(const float* gradients, std::span<float> taps) {
  const std::size_t count = taps.size() / 9;
  TROUPE_INDEPENDENT
  for (std::size_t index = 0; index < count; ++index) {
    both_ways<4, 3>([&](std::size_t place) { return gradients[place * count + index]; },
                    g_transposed,
                    [&](std::size_t tap, float value) { taps[tap * count + index] = value; });
  }
}

}  // namespace troupe::internal::winograd
