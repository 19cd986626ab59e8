#pragma once

#include <cstdint>

namespace troupe::internal {

/// The instruction sets for which kernels have code of their own. Each includes those before it.
enum class vector_unit : std::uint8_t { other, avx, avx2, avx512 };

/// It follows oneDNN's choice, so that `instruction_set` names both.
vector_unit chosen_vector_unit();

}  // namespace troupe::internal
