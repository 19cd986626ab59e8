#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/nested_option.hpp"
#include "learning/data/dataset.hpp"
#include "learning/data/lineage.hpp"

namespace troupe::internal {

/// A value of `data.format`. A format's file defines a function that returns this, and formats.cpp
/// has a line for it.
struct data_format {
  std::string_view name;
  std::string_view description;
  /// Its keys of `data`, beside `format` and `split`.
  option_list options;
  /// Reads the rest of the `data` section and finishes it, and only then scans the files, so that
  /// a misspelt key is refused at once.
  job_data (*open)(section& options, const lineage& origin);
  /// Reads its preprocessor's `json_members`, and finishes `saved`. Errors are `bad_input`.
  std::shared_ptr<preprocessor> (*load)(section& saved, reading_rules rules);
  /// What its models call it, if not by its `name`.
  std::string_view stored_name;
  /// Those of its files, as `has_suffix` takes them. Formats of tables have theirs in `table_type`.
  std::string_view suffixes;
};

/// The `data` object of a job file, with the keys of every format.
extern const object_option data_option;

/// The format that the key `format` names.
data_format read_format(section& options, std::optional<std::string> fallback = {});

/// The same, or else the one that suits the first training file. For any table that is `csv`, which
/// then goes by each file's name.
data_format read_job_format(section& options);

}  // namespace troupe::internal
