#pragma once

#include "learning/net/losses/loss.hpp"

namespace troupe::internal {

inline constexpr number_option temperature_option{
    "temperature", "What scores are divided by in the softmax.", {1e-4, 1e4}, 0.2};

}  // namespace troupe::internal
