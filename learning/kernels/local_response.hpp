#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/buffer.hpp"

namespace troupe::internal {

struct local_response_spec {
  std::size_t channels = 1;
  /// How many neighbouring channels count. If it is even, the odd one lies before.
  std::size_t size = 1;
  float alpha = 0;
  float beta = 0;
  /// Positive.
  float k = 1;
};

/// out = in / (k + alpha × the mean square of the neighbours)^beta, for channels-last values.
class local_response {
 public:
  explicit local_response(const local_response_spec& spec) : spec_(spec) {}

  void forward(std::span<const float> in, std::span<float> out);

  /// Follows `forward` on the same values.
  void gradient(std::span<const float> in, std::span<const float> output_gradient,
                std::span<float> out);

 private:
  local_response_spec spec_;
  /// What `forward` raised to the power.
  buffer<float> bases_;
  buffer<float> terms_;
};

}  // namespace troupe::internal
