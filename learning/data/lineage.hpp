#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "learning/data/dataset.hpp"
#include "learning/data/row_split.hpp"

namespace troupe::internal {

/// What a job's data takes over from the model that its training starts from.
class lineage {
 public:
  /// Refuses to continue a run of another `format`. Keeps `request` by reference.
  lineage(const data_request& request, std::string_view format);

  const data_request& request() const { return request_; }

  /// That of the run that is continued or, failing that, of the model in `train.init_from`. It is
  /// of this job's format, or null.
  const std::shared_ptr<const preprocessor>& earlier() const { return earlier_; }

  /// Whether the job must agree with `earlier`. Otherwise it takes from it whatever fits.
  bool continues() const { return !request_.kept_preprocessing.empty(); }

  /// The preprocessing of a run of format 1 that is resumed, and so has to read its data as it did.
  const std::optional<section>& format_1_run() const { return format_1_run_; }

  reading_rules rules() const { return rules_; }
  std::uint64_t split_seed() const { return split_seed_; }

  /// Whether numbers that the job gives no transform may be scaled.
  bool picks_transforms() const {
    return rules_ == reading_rules::canonical && !request_.starts_from_foreign_weights;
  }

  /// Whether numbers that an earlier model took as they were must still be small.
  bool doubts_inherited_scale() const {
    return picks_transforms() && request_.resumed_preprocessing.empty();
  }

  history_scan begin_history() const;

  /// Gives `learnt` its history. Refuses a split that moves earlier rows to the other side.
  void end_history(const history_scan& scan, const row_split& split, preprocessor& learnt) const;

 private:
  void refuse_crossings(history_scan::crossings moved, bool is_ordered) const;

  const data_request& request_;
  std::shared_ptr<const preprocessor> earlier_;
  std::optional<section> format_1_run_;
  reading_rules rules_ = reading_rules::canonical;
  std::uint64_t split_seed_;
};

}  // namespace troupe::internal
