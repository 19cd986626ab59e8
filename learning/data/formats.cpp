#include "learning/data/formats.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "config/part.hpp"
#include "learning/data/row_split.hpp"

namespace troupe::internal {

static std::vector<data_format> data_formats() {
  std::vector<data_format> formats;
  TROUPE_ADD_PART(formats, idx_data_format);
  TROUPE_ADD_PART(formats, csv_data_format);
  TROUPE_ADD_PART(formats, libsvm_data_format);
  TROUPE_ADD_PART(formats, libffm_data_format);
  return formats;
}

namespace data_keys {
constexpr selector_option format{"format", "The files' format.",
                                 [] { return parts_of(data_formats()); }};
}  // namespace data_keys

constinit const object_option data_option{
    "data", "The files, and how to read them.", {data_keys::format, split_option}};

data_format read_format(section& options, std::optional<std::string> fallback) {
  const std::vector<data_format> formats = data_formats();
  std::vector<std::string_view> names(formats.size());
  std::ranges::transform(formats, names.begin(), &data_format::name);
  const std::string name = options.choice(data_keys::format, names, std::move(fallback));
  return *std::ranges::find(formats, name, &data_format::name);
}

}  // namespace troupe::internal
