#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "config/section.hpp"
#include "learning/data/dataset.hpp"
#include "learning/data/lineage.hpp"

namespace troupe::internal {

/// A value of `data.format`.
struct data_format {
  std::string_view name;
  /// Reads the rest of the `data` section and finishes it, and only then scans the files, so that
  /// a misspelt key is refused at once.
  job_data (*open)(section& options, const lineage& origin);
  /// Reads its preprocessor's `json_members`, and finishes `saved`. Errors are `bad_input`.
  std::shared_ptr<preprocessor> (*load)(section& saved, reading_rules rules);
};

/// Where a model file holds `to_json`, and so what errors call that text.
inline constexpr std::string_view preprocessing_key = "troupe.preprocessing";

job_data open_idx(section& options, const lineage& origin);
std::shared_ptr<preprocessor> load_idx(section& saved, reading_rules rules);
job_data open_csv(section& options, const lineage& origin);
std::shared_ptr<preprocessor> load_csv(section& saved, reading_rules rules);
job_data open_libsvm(section& options, const lineage& origin);
std::shared_ptr<preprocessor> load_libsvm(section& saved, reading_rules rules);
job_data open_libffm(section& options, const lineage& origin);
std::shared_ptr<preprocessor> load_libffm(section& saved, reading_rules rules);

inline constexpr std::array data_formats{
    data_format{"idx", open_idx, load_idx},
    data_format{"csv", open_csv, load_csv},
    data_format{"libsvm", open_libsvm, load_libsvm},
    data_format{"libffm", open_libffm, load_libffm},
};

}  // namespace troupe::internal
