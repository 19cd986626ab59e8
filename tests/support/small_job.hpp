#pragma once

#include <memory>
#include <string>
#include <vector>

#include "learning/prepared_job.hpp"
#include "tests/support/idx_files.hpp"

namespace troupe::internal {

/// A two-layer net on a small synthetic task, whose data is written to `folder`. Each of `settings`
/// is as for `--set`.
inline std::shared_ptr<const prepared_job> small_job(const std::filesystem::path& folder,
                                                     std::vector<std::string> settings = {}) {
  const std::string text = fmt::format(
      R"({{"data": {{"format": "idx", "train": {}, "test": {}}},
           "model": {{"layers": [{{"type": "flatten"}},
                                 {{"name": "hidden", "type": "linear", "units": 40}},
                                 {{"type": "relu"}},
                                 {{"name": "out", "type": "linear", "units": 4}}],
                      "loss": "cross_entropy"}},
           "train": {{"steps": 24, "batch_size": 16,
                      "optimizer": {{"type": "adam", "lr": 0.02}}}}}})",
      write_idx_pair(folder, "train", 98, 5, 5, 4, 1).json(),
      write_idx_pair(folder, "test", 40, 5, 5, 4, 2).json());
  return std::make_shared<prepared_job>(parse_job(text, folder, {{}, std::move(settings)}));
}

}  // namespace troupe::internal
