#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "learning/kernels/matrix.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// A restricted Boltzmann machine with binary visible units. Its values, and their gradients, are
/// `weight` [hidden, visible], `bias` [hidden] and `visible_bias` [visible], one after another.
struct rbm {
  std::size_t visible = 1;
  std::size_t hidden = 1;
  /// Otherwise the hidden units are binary.
  bool is_gaussian = false;

  template <class Number>
  std::span<Number> weight(std::span<Number> values) const {
    return values.first(hidden * visible);
  }

  template <class Number>
  std::span<Number> bias(std::span<Number> values) const {
    return values.subspan(hidden * visible, hidden);
  }

  template <class Number>
  std::span<Number> visible_bias(std::span<Number> values) const {
    return values.last(visible);
  }

  matrix visible_rows(std::span<const float> rows) const {
    return {rows.data(), rows.size() / visible, visible};
  }

  matrix hidden_rows(std::span<const float> rows) const {
    return {rows.data(), rows.size() / hidden, hidden};
  }

  /// Each unit's mean, given at least one row of the other side's units.
  void hidden_means(std::span<const float> values, std::span<const float> given,
                    std::span<float> out) const;
  void visible_means(std::span<const float> values, std::span<const float> given,
                     std::span<float> out) const;
};

/// None for a layer of any other type.
std::optional<rbm> rbm_of(const layer& instance);

}  // namespace troupe::internal
