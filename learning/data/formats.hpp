#pragma once

#include <array>
#include <string_view>

#include "config/section.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// A value of `data.format`.
struct data_format {
  std::string_view name;
  /// Reads the rest of the `data` section and finishes it, and only then scans the files, so that
  /// a misspelt key is refused at once.
  job_data (*open)(section& options, const data_request& request);
};

job_data open_idx(section& options, const data_request& request);

inline constexpr std::array data_formats{
    data_format{"idx", open_idx},
};

}  // namespace troupe::internal
