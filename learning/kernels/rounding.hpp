#pragma once

#include <span>

#include "include/troupe/elements.hpp"
#include "learning/kernels/buffer.hpp"

namespace troupe::internal {

/// Rounds each value to the nearest. `out` is as long as `in`.
void narrow(std::span<const float> in, std::span<troupe::bfloat16> out);
void widen(std::span<const troupe::bfloat16> in, std::span<float> out);

/// Rounds each sum. `out` may be one of the others.
void add(std::span<const troupe::bfloat16> left, std::span<const troupe::bfloat16> right,
         std::span<troupe::bfloat16> out);

/// Narrows into `room`, on all kernel threads.
const troupe::bfloat16* narrowed(std::span<const float> in, buffer<troupe::bfloat16>& room);

/// Whether the CPU multiplies bfloat16 itself. Emulating that would be slower than float32.
bool cpu_multiplies_bfloat16();

}  // namespace troupe::internal
