#include "actors/barrier/progress_reporter.hpp"

#include <algorithm>

namespace troupe::internal {

void progress_reporter::add_step(const open_round& round) {
  unreported_ += round.arrivals.totals;
  for (const payload& rows : round.arrivals.ranked)
    unreported_ranking_.add(rows.view<ranked_row>());
  samples_ += static_cast<std::uint64_t>(round.arrivals.totals.rows);
  if (is_due() || !groups_.have_steps_left())
    report();
  if (auto squares = round.parameter_squares();
      !squares.empty() || !round.arrivals.layer_squares.empty())
    self_.post(the_tracker,
               message::measured{
                   groups_.steps_done(), {}, round.arrivals.layer_squares, std::move(squares)});
}

void progress_reporter::report_rest() {
  if (unreported_.rows > 0)
    report();
}

bool progress_reporter::is_due() const {
  const period& when = settings_.report;
  const std::uint64_t done = groups_.steps_done();
  const std::uint64_t all_steps = settings_.groups.front().shares.batches;
  // The last report gives the final training figures, so it must not be of a few rows.
  if (when.every_steps == 0 && last_report_ && all_steps - done < (done - reported_step_) / 2)
    return false;
  // By the clock alone, a job that is short or stops early would have no curves.
  const std::uint64_t longest_gap = std::min(done / 10, all_steps / 50);
  const bool is_late = !last_report_ || done - reported_step_ >= longest_gap;
  return when.fires(done, is_late ? duration::max() : groups_.elapsed() - *last_report_);
}

void progress_reporter::report() {
  const duration elapsed = groups_.elapsed();
  reported_step_ = groups_.steps_done();
  self_.post(the_tracker,
             message::progress{reported_step_, elapsed, elapsed - last_report_.value_or(duration{}),
                               std::exchange(unreported_, {}), groups_.steps_of_each(),
                               unreported_ranking_.take()});
  last_report_ = elapsed;
}

void progress_reporter::add_figures(figure_list& figures) const {
  add_figure(figures, measure::steps, groups_.steps_done() - settings_.start.step);
  add_figure(figures, measure::samples, samples_);
}

}  // namespace troupe::internal
