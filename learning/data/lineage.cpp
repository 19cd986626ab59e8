#include "learning/data/lineage.hpp"

namespace troupe::internal {

lineage::lineage(const data_request& request, std::string_view format)
    : request_(request), split_seed_(request.seed) {
  if (is_of_format_1(request.resumed_preprocessing)) {
    format_1_run_ = section::parse(request.resumed_preprocessing, std::string(preprocessing_key));
    rules_ = reading_rules::verbatim;
  }
  if (continues())
    earlier_ = load_preprocessor(request.kept_preprocessing);
  else if (!format_1_run_ && !request.borrowed_preprocessing.empty())
    earlier_ = load_preprocessor(request.borrowed_preprocessing);
  if (earlier_ && earlier_->name() != format) {
    if (continues()) {
      throw bad_input(
          R"(data.format: is "{}", but the run that this one continues read "{}"; use data of )"
          "that format",
          format, earlier_->name());
    }
    earlier_.reset();
  }
  if (!earlier_ || format_1_run_)
    return;
  rules_ = earlier_->rules();
  split_seed_ = earlier_->split_seed().value_or(request.continued_seed.value_or(request.seed));
}

history_scan lineage::begin_history() const {
  return history_scan(earlier_ ? earlier_->history().value_or(row_history{}) : row_history{});
}

void lineage::end_history(const history_scan& scan, const row_split& split,
                          preprocessor& learnt) const {
  if (format_1_run_)
    return;
  if (split.is_checked() && request_.resumed_preprocessing.empty())
    refuse_crossings(scan.count_crossings(), split.is_ordered());
  const bool has_split = split.holds_out() || (earlier_ && earlier_->split_seed());
  learnt.remember(has_split ? std::optional{split_seed_} : std::nullopt, scan.marks());
}

void lineage::refuse_crossings(history_scan::crossings moved, bool is_ordered) const {
  const std::string remedy = fmt::format(
      "give data.train only new rows, or else {}. If the rows are new, and only look like earlier "
      "ones, set data.split.check to false",
      is_ordered ? "hold out no more than the rows that are later than all that have trained"
                 : "keep the earlier data.split, with the earlier rows first and in their order");
  if (moved.trained_now_held_out > 0) {
    throw bad_input(
        "data.split: would hold out rows that the model of train.{} has trained on, and so flatter "
        "it; {}",
        continues() ? "continue_from" : "init_from", remedy);
  }
  // In a split by time, today's training rows take in yesterday's test set.
  if (moved.held_out_now_train > 0 && continues() && !is_ordered) {
    throw bad_input(
        "data.split: rows that the run of train.continue_from held out would be trained on; {}. To "
        "train on them on purpose, use train.init_from",
        remedy);
  }
}

}  // namespace troupe::internal
