#include "learning/data/formats.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "config/part.hpp"
#include "learning/data/file_names.hpp"
#include "learning/data/globs.hpp"
#include "learning/data/row_split.hpp"

namespace troupe::internal {

static std::vector<data_format> data_formats() {
  std::vector<data_format> formats;
  TROUPE_ADD_PART(formats, idx_data_format);
  TROUPE_ADD_PART(formats, csv_data_format);
  TROUPE_ADD_PART(formats, parquet_data_format);
  TROUPE_ADD_PART(formats, arrow_data_format);
  TROUPE_ADD_PART(formats, jsonl_data_format);
  TROUPE_ADD_PART(formats, libsvm_data_format);
  TROUPE_ADD_PART(formats, libffm_data_format);
  return formats;
}

namespace data_keys {
constexpr selector_option format{"format", "The files' format. Without it, their names decide.",
                                 [] { return parts_of(data_formats()); }, is_inferred};
}  // namespace data_keys

constinit const object_option data_option{"data",
                                          "The files, and how to read them.",
                                          {data_keys::format, split_option},
                                          presence::required,
                                          {"train"}};

data_format read_format(section& options, std::optional<std::string> fallback) {
  const std::vector<data_format> formats = data_formats();
  std::vector<std::string_view> names(formats.size());
  std::ranges::transform(formats, names.begin(), &data_format::name);
  const std::string name = options.choice(data_keys::format, names, std::move(fallback));
  return *std::ranges::find(formats, name, &data_format::name);
}

data_format read_job_format(section& options) {
  if (options.has(data_keys::format))
    return read_format(options);
  options.require("train");
  if (options.holds_object("train"))
    return read_format(options, "idx");
  std::vector<std::filesystem::path> files = options.files("train");
  files.resize(1);
  // A pattern that matches nothing is refused later, after any misspelt key.
  const std::filesystem::path first = first_match(files.front(), "data.train");
  for (const data_format& format : data_formats()) {
    if (has_suffix(first, format.suffixes))
      return format;
  }
  return read_format(options, "csv");
}

}  // namespace troupe::internal
