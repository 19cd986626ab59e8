#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include "config/job.hpp"
#include "learning/base/phase.hpp"
#include "learning/data/batch_reader.hpp"

namespace troupe::internal {

/// A reader for each of the sets that a job has. Unless `mixes_all`, only the training set is
/// shuffled.
class set_readers {
 public:
  set_readers(const job_data& data, const train_spec& train, bool mixes_all = false) {
    open(phase::train, data.train, {train.batch_size, train.shuffle, train.seed});
    open(phase::validation, data.validation, {train.batch_size, mixes_all});
    open(phase::test, data.test, {train.batch_size, mixes_all});
  }

  batch_reader& of(phase set) { return readers_.at(static_cast<std::size_t>(set)).value(); }

 private:
  void open(phase set, const std::shared_ptr<const dataset>& rows, batching how) {
    if (rows)
      readers_.at(static_cast<std::size_t>(set)).emplace(rows, how, 0, 1);
  }

  std::array<std::optional<batch_reader>, phase_words.size()> readers_;
};

}  // namespace troupe::internal
