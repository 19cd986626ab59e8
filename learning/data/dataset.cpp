#include "learning/data/dataset.hpp"

#include <algorithm>
#include <numeric>

#include "learning/data/formats.hpp"

namespace troupe::internal {

double dataset::weight(std::span<const row_location> rows) const {
  return static_cast<double>(rows.size());
}

std::uint64_t dataset::rows() const {
  return std::accumulate(block_rows().begin(), block_rows().end(), std::uint64_t{0});
}

job_data open_data(section options, const data_request& request) {
  std::array<std::string_view, data_formats.size()> names;
  std::ranges::transform(data_formats, names.begin(), &data_format::name);
  const std::string name = options.choice("format", names);
  return std::ranges::find(data_formats, name, &data_format::name)->open(options, request);
}

}  // namespace troupe::internal
