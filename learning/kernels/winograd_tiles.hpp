#pragma once

// Winograd's F(2×2, 3×3) gives a 2×2 tile of a 3×3 convolution with 16 products in place of 36:
//
//   tile = Aᵀ [(G filter Gᵀ) ⊙ (Bᵀ patch B)] A
//
// where the patch is the 4×4 pixels under the tile. Each of the 16 places within the brackets is a
// plane. Summed over channels, a plane is one matrix product: [tiles, in] × [in, out]. B and A hold
// only 0 and ±1, and G also ±½, so it rounds about as well as the direct sum.

#include <cstddef>
#include <span>

#include "learning/base/ranges.hpp"

namespace troupe::internal::winograd {

inline constexpr std::size_t planes = 16;

/// The plane in which `spread_tiles` leaves each tile's sum.
inline constexpr std::size_t plane_of_sums = 5;

/// Channels-last images and their convolution, whose tiles are numbered line by line through all
/// images. A last tile may hang over the edge.
struct tiling {
  std::size_t height = 0;
  std::size_t width = 0;
  std::size_t padding_down = 0;
  std::size_t padding_across = 0;
  std::size_t inputs = 0;
  std::size_t outputs = 0;

  std::size_t output_height() const { return height + 2 * padding_down - 2; }
  std::size_t output_width() const { return width + 2 * padding_across - 2; }
  std::size_t tiles_across() const { return (output_width() + 1) / 2; }
  std::size_t tiles_an_image() const { return (output_height() + 1) / 2 * tiles_across(); }

  /// The convolution that takes the output's gradient to the input's.
  tiling reversed() const {
    return {output_height(), output_width(), 2 - padding_down, 2 - padding_across, outputs, inputs};
  }
};

/// Bᵀ patch B, as [planes, tiles, inputs]. `zeros` has one for each channel.
void transform_patches(const tiling& shape, const float* images, range tiles, const float* zeros,
                       float* out);

/// Aᵀ products A + bias. `spare` has room for a pixel.
void gather_tiles(const tiling& shape, const float* products, range tiles, const float* bias,
                  float* spare, float* images);

/// A tile Aᵀ, as [planes, tiles, outputs]: the gradient of the products.
void spread_tiles(const tiling& shape, const float* images, range tiles, const float* zeros,
                  float* out);

/// G filter Gᵀ, from [9, count] to [planes, count]. Turned, a filter's taps are read backwards.
void transform_filters(std::span<const float> taps, bool turned, float* out);

/// Gᵀ gradient G, from [planes, count] to [9, count].
void restore_filters(const float* gradients, std::span<float> taps);

}  // namespace troupe::internal::winograd
