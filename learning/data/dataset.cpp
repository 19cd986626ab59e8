#include "learning/data/dataset.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "learning/data/formats.hpp"

namespace troupe::internal {
namespace {

const data_format& read_format(section& options, std::optional<std::string> fallback = {}) {
  std::array<std::string_view, data_formats.size()> names;
  std::ranges::transform(data_formats, names.begin(), &data_format::name);
  const std::string name = options.choice("format", names, std::move(fallback));
  return *std::ranges::find(data_formats, name, &data_format::name);
}

/// The first models were all of `idx` data, and do not say so.
const data_format& format_of_preprocessing(std::string_view json) {
  section saved = section::parse(json, std::string(preprocessing_key));
  return read_format(saved, "idx");
}

}  // namespace

double dataset::weight(std::span<const row_location> rows) const {
  return static_cast<double>(rows.size());
}

std::uint64_t dataset::rows() const {
  return std::accumulate(block_rows().begin(), block_rows().end(), std::uint64_t{0});
}

job_data open_data(section options, const data_request& request) {
  const data_format& format = read_format(options);
  if (!request.kept_preprocessing.empty()) {
    const std::string_view kept = format_of_preprocessing(request.kept_preprocessing).name;
    if (kept != format.name) {
      throw options.refuse("format", fmt::format("is \"{}\", but the run that this one continues "
                                                 "read \"{}\"; use data of that format",
                                                 format.name, kept));
    }
  }
  return format.open(options, request);
}

std::shared_ptr<const preprocessor> load_preprocessor(std::string_view json) {
  return format_of_preprocessing(json).load(json);
}

}  // namespace troupe::internal
