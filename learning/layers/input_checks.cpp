#include "learning/layers/input_checks.hpp"

namespace troupe::internal {

const shape& common_shape(const section& options, std::string_view type,
                          std::span<const layer_input> inputs, std::string_view advice) {
  const layer_input& first = inputs.front();
  for (const layer_input& input : inputs) {
    if (input.row_shape != first.row_shape) {
      throw options.refuse(
          "inputs",
          fmt::format("{} needs rows of one shape, but '{}' gives {} and '{}' gives {}; {}", type,
                      first.name, format_shape(first.row_shape), input.name,
                      format_shape(input.row_shape), advice));
    }
  }
  return first.row_shape;
}

std::size_t flat_width(const section& options, std::string_view type, const layer_input& input) {
  const std::size_t width = element_count(input.row_shape);
  if (input.row_shape.size() != 1) {
    throw options.refuse("", fmt::format("{} needs flat rows, such as [{}], but '{}' gives {}; "
                                         "put a flatten layer between them",
                                         type, width, input.name, format_shape(input.row_shape)));
  }
  return width;
}

}  // namespace troupe::internal
