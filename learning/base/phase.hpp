#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace troupe::internal {

/// What a pass over a batch is for. Scoring a saved model counts as `test`.
enum class phase : std::uint8_t { train, validation, test };

inline constexpr std::array<std::string_view, 3> phase_words = {"train", "validation", "test"};

}  // namespace troupe::internal
