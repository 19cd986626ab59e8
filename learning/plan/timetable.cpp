#include "learning/plan/timetable.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::internal {
namespace {

/// How many of the steps up to `step` a period fires at.
std::uint64_t firings_until(const period& when, std::uint64_t step) {
  return step < when.after ? 0 : (step - when.after) / when.every_steps + 1;
}

}  // namespace

std::uint64_t batch_shares::batch_of(std::uint32_t group, std::uint64_t step) const {
  return step < alone_until ? step : alone_until + (step - alone_until) * groups + group;
}

std::uint64_t batch_shares::end_step(std::uint32_t group) const {
  if (batches <= alone_until)
    return group == 0 ? batches : alone_until;
  return alone_until + (batches - alone_until + groups - 1 - group) / groups;
}

bool timetable::is_due(const measuring& set, std::uint64_t step) const {
  const bool closes = stops_early && step == end_step && &set == &validation;
  return set.batches > 0 && (closes || is_scheduled(set, step));
}

bool timetable::is_scheduled(const measuring& set, std::uint64_t step) const {
  // Among several groups, this one's step stands for several of the job's.
  const std::uint64_t reached = std::min(shares.batch_of(group, step), shares.batches);
  return firings_until(set.when, reached) >
         (step == 0 ? 0 : firings_until(set.when, shares.batch_of(group, step - 1)));
}

std::optional<round_place> timetable::first_from(std::uint64_t step, activity earliest) const {
  if (earliest <= activity::validate && is_due(validation, step))
    return round_place{step, phase::validation};
  if (earliest <= activity::test && is_due(test, step))
    return round_place{step, phase::test};
  if (step < end_step)
    return round_place{step, phase::train, shares.batch_of(group, step)};
  if (earliest <= activity::final_validation && validation.all_batches > 0)
    return round_place{step, phase::validation, 0, true};
  if (earliest <= activity::final_test && test.all_batches > 0)
    return round_place{step, phase::test, 0, true};
  return std::nullopt;
}

std::optional<round_place> timetable::first() const {
  return first_from(first_step, resumed ? activity::train : activity::validate);
}

std::optional<round_place> timetable::after(const round_place& done) const {
  if (done.set == phase::train)
    return first_from(done.step + 1, activity::validate);
  const bool validates = done.set == phase::validation;
  const measuring& set = validates ? validation : test;
  if (done.batch + 1 < (done.is_final ? set.all_batches : set.batches))
    return round_place{done.step, done.set, done.batch + 1, done.is_final};
  if (done.is_final)
    return first_from(done.step, validates ? activity::final_test : activity::none);
  return first_from(done.step, validates ? activity::test : activity::train);
}

std::string name_round(const round_place& place) {
  if (place.set == phase::train)
    return fmt::format("step {}", place.batch);
  return fmt::format("{} batch {}", phase_words.at(static_cast<std::size_t>(place.set)),
                     place.batch);
}

}  // namespace troupe::internal
