#include "actors/barrier/group_rounds.hpp"

namespace troupe::internal {

double open_round::gradient_norm() const {
  square_sum total;
  for (const auto& entry : weights) {
    for (const square_sum& part : entry.second.squares.view<square_sum>())
      total.add(part);
  }
  return total.norm();
}

std::vector<double> open_round::parameter_squares() const {
  std::vector<double> sums;
  for (const auto& entry : weights)
    add_each(entry.second.parameter_squares, sums);
  return sums;
}

open_round& group_rounds::take() {
  full_round full = members.take().value();
  if (!next || (next->set == phase::train) != (full.kind == round_kind::send))
    throw failure("round {}: the workers of group {} do not follow the job's timetable",
                  full.number, rounds.group);
  return open.emplace_back(open_round{std::move(full), *std::exchange(next, rounds.after(*next))});
}

void group_rounds::halt_soon() {
  std::optional<round_place> place = next;
  halt_round = members.next_round();
  const auto is_too_soon = [&] {
    if (place->is_final)
      return halt_round < members.next_round() + round_lead;
    return place->is_periodic() || place->step < next->step + round_lead;
  };
  for (; place && is_too_soon(); ++halt_round)
    place = rounds.after(*place);
  is_cut_short = place.has_value();
  if (place)
    last_step = place->step;
}

}  // namespace troupe::internal
