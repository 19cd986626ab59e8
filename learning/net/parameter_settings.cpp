#include "learning/net/parameter_settings.hpp"

#include <algorithm>

namespace troupe::internal {

std::vector<parameter_settings> read_parameter_settings(section& /*options*/,
                                                        std::span<const layer_parameter> declared) {
  std::vector<parameter_settings> settings;
  for (const layer_parameter& tensor : declared)
    settings.push_back({{tensor.initial_bound, tensor.initial_centre}});
  return settings;
}

void initial_values(const initialiser& start, std::uint64_t seed, const std::string& name,
                    std::size_t first, std::span<float> out) {
  if (start.spread == 0) {
    // Scaling would make half of them -0.
    std::fill(out.begin(), out.end(), start.centre);
    return;
  }
  const random_stream random(seed, name);
  for (std::size_t index = 0; index < out.size(); ++index)
    out[index] = start.centre + (2 * random.uniform(first + index) - 1) * start.spread;
}

}  // namespace troupe::internal
