#pragma once

// The options that several optimizers have.

#include <vector>

#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {

constexpr number_option rate_option(double fallback, open_end excluded = open_end::none) {
  return {"lr", "The learning rate.", optimizer_option_bounds, fallback, excluded};
}

constexpr number_option epsilon_option(double fallback) {
  return {"eps", "Added to the divisor.", optimizer_option_bounds, fallback};
}

inline constexpr number_option weight_decay_option{
    "weight_decay", "This times a value is added to its gradient.", optimizer_option_bounds, 0};
inline constexpr number_option momentum_option{"momentum", "The decay of the velocity.",
                                               optimizer_option_bounds, 0};
inline constexpr numbers_option betas_option{
    "betas",
    "The decay of the two running averages. Each is below 1.",
    {0, 1},
    {0.9, 0.999},
    open_end::most};

inline std::vector<double> read_betas(section& options) {
  std::vector<double> betas = betas_option.read(options);
  if (betas[0] == 1 || betas[1] == 1)
    throw options.refuse(betas_option, "each must be below 1");
  return betas;
}

}  // namespace troupe::internal
