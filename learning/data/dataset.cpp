#include "learning/data/dataset.hpp"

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
  const data_format format = read_job_format(options);
  return format.open(
      options, lineage(request, format.stored_name.empty() ? format.name : format.stored_name));
}

}  // namespace troupe::internal
