#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "config/section.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// A value of `data.format`.
struct data_format {
  std::string_view name;
  /// Reads the rest of the `data` section and finishes it, and only then scans the files, so that
  /// a misspelt key is refused at once. Any `kept_preprocessing` is of this format.
  job_data (*open)(section& options, const data_request& request);
  /// Reads its preprocessor's `to_json`. The text is known to be a JSON object of bounded depth
  /// whose `format` names this one, and nothing more. Errors are `bad_input`.
  std::shared_ptr<const preprocessor> (*load)(std::string_view json);
};

/// Where a model file holds `to_json`, and so what errors call that text.
inline constexpr std::string_view preprocessing_key = "troupe.preprocessing";

job_data open_idx(section& options, const data_request& request);
std::shared_ptr<const preprocessor> load_idx(std::string_view json);
job_data open_csv(section& options, const data_request& request);
std::shared_ptr<const preprocessor> load_csv(std::string_view json);
job_data open_libsvm(section& options, const data_request& request);
std::shared_ptr<const preprocessor> load_libsvm(std::string_view json);
job_data open_libffm(section& options, const data_request& request);
std::shared_ptr<const preprocessor> load_libffm(std::string_view json);

inline constexpr std::array data_formats{
    data_format{"idx", open_idx, load_idx},
    data_format{"csv", open_csv, load_csv},
    data_format{"libsvm", open_libsvm, load_libsvm},
    data_format{"libffm", open_libffm, load_libffm},
};

}  // namespace troupe::internal
