#include "actors/barrier/group_rounds.hpp"

#include "config/units.hpp"
#include "learning/kernels/square_sum.hpp"

namespace troupe::internal {

double open_round::gradient_norm() const {
  square_sum total;
  for (const auto& entry : squares) {
    for (const square_sum& part : entry.second.squares.view<square_sum>())
      total.add(part);
  }
  return total.norm();
}

std::vector<double> open_round::parameter_squares() const {
  std::vector<double> sums;
  for (const auto& entry : squares)
    add_each(entry.second.parameter_squares, sums);
  return sums;
}

group_rounds::group_rounds(actor_self self, const barrier_settings& settings,
                           const timetable& rounds)
    : self_(self),
      settings_(settings),
      rounds_(rounds),
      first_worker_(rounds.group * settings.cluster.workers),
      members_(settings.cluster.workers, rounds.first_step),
      next_(rounds.first()),
      steps_done_(rounds.first_step),
      last_step_(rounds.end_step),
      rate_cuts_(settings.start.plateau.cuts) {}

void group_rounds::arrive(std::uint32_t worker, const message::arrive& arrival) {
  members_.arrive(worker - first_worker_, arrival);
  const duration now = self_.context().now();
  const auto previous = last_arrivals_.try_emplace(arrival.round, now).first;
  if (arrival.round == members_.next_round() && members_.next_is_full())
    late_[worker] += now - previous->second;
  previous->second = now;
  last_arrivals_.erase(last_arrivals_.begin(), last_arrivals_.lower_bound(members_.next_round()));
}

template <class Order>
void group_rounds::order_servers(open_round& round, Order order) {
  const cluster_spec& cluster = settings_.cluster;
  const std::uint32_t first = cluster.server_group_of(rounds_.group) * cluster.servers;
  for (std::uint32_t server = first; server < first + cluster.servers; ++server) {
    round.awaited_servers.insert(server);
    self_.post(server_at{server}, order);
  }
}

void group_rounds::pour(open_round& round, double norm) {
  order_servers(round, message::pour{round.place.step, round.arrivals.arrivals, rounds_.group, norm,
                                     rate_cuts_});
}

void group_rounds::open_next() {
  full_round full = members_.take().value();
  const bool trains = trains_next();
  if (!next_ || trains != (full.kind == round_kind::send))
    throw failure("round {}: the workers of group {} do not follow the job's timetable",
                  full.number, rounds_.group);
  const round_place place = *std::exchange(next_, rounds_.after(*next_));
  open_round& round = open_.emplace_back(open_round{std::move(full), place});
  if (trains && settings_.needs_gradient_norm(rounds_.job_step_after(place)))
    order_servers(round, message::measure_gradient{place.step, rounds_.group});
  else if (trains)
    pour(round, 0);
}

void group_rounds::add_squares(std::uint32_t server, message::gradient_squares answer) {
  for (open_round& round : open_) {
    if (round.place.set != phase::train || round.place.step != answer.step)
      continue;
    round.awaited_servers.erase(server);
    round.squares.emplace(server, std::move(answer));
    if (round.awaited_servers.empty())
      pour(round, round.gradient_norm());
    return;
  }
}

void group_rounds::note_poured(std::uint32_t server, std::uint64_t step) {
  for (open_round& round : open_) {
    if (round.place.step == step)
      round.awaited_servers.erase(server);
  }
}

std::optional<open_round> group_rounds::take_answered() {
  if (open_.empty() || !open_.front().awaited_servers.empty())
    return std::nullopt;
  std::optional<open_round> round = std::move(open_.front());
  open_.pop_front();
  if (round->place.set == phase::train)
    steps_done_ = round->place.step + 1;
  return round;
}

void group_rounds::release(const open_round& round) {
  last_moved_ = self_.context().awake();
  for (const std::uint32_t rank : members_.live())
    self_.post(worker_at{first_worker_ + rank},
               message::release{round.arrivals.number, halt_round_});
}

void group_rounds::permit(std::uint64_t until_step) {
  if (permitted_until_ != until_step)
    send_permit(until_step);
}

void group_rounds::send_permit(std::uint64_t until_step) {
  permitted_until_ = until_step;
  for (const std::uint32_t rank : members_.live())
    self_.post(worker_at{first_worker_ + rank}, message::permit{until_step, halt_round_});
}

void group_rounds::halt_soon() {
  if (halt_round_ != no_round)
    return;
  std::optional<round_place> place = next_;
  halt_round_ = members_.next_round();
  const auto is_too_soon = [&] {
    if (place->is_final)
      return halt_round_ < members_.next_round() + round_lead;
    return place->is_periodic() || place->step < next_->step + round_lead;
  };
  for (; place && is_too_soon(); ++halt_round_)
    place = rounds_.after(*place);
  is_cut_short_ = place.has_value();
  if (place)
    last_step_ = place->step;
}

void group_rounds::halt_unstarted() {
  if (halt_round_ != no_round)
    return;
  halt_round_ = last_step_ = steps_done_;
  send_permit(steps_done_);
}

void group_rounds::halt_after(const open_round& round) {
  halt_round_ = round.arrivals.number + 1;
  last_step_ = round.place.step;
  is_cut_short_ = true;
}

void group_rounds::tick() {
  const duration now = self_.context().awake();
  const duration limit = settings_.cluster.step_timeout;
  if (const auto wait = waiting_for()) {
    if (now - last_moved_ > limit)
      throw failure(
          "{}: no {} from {} {} of group {} for {}, though the link is alive; it is stuck, "
          "or slower than cluster.step_timeout allows",
          wait->where, wait->what, role_names.at(static_cast<std::size_t>(wait->whom[0].kind)),
          wait->whom[0].index, rounds_.group, format_duration(limit));
    return;
  }
  last_moved_ = now;
  // Workers that are held back must hear something, or their own deadlines would pass.
  if (permitted_until_ && !has_completed())
    send_permit(*permitted_until_);
}

std::optional<awaited> group_rounds::waiting_for() const {
  awaited wait;
  if (!open_.empty()) {
    wait = {name_round(open_.front().place), "update"};
    for (const std::uint32_t server : open_.front().awaited_servers)
      wait.whom.push_back(server_at{server});
    return wait;
  }
  if (trains_next() && next_->step >= permitted_until_.value_or(no_round))
    return std::nullopt;
  wait = {next_ ? name_round(*next_) : "the end", trains_next() ? "gradient" : "result"};
  for (const std::uint32_t rank : members_.missing())
    wait.whom.push_back(worker_at{first_worker_ + rank});
  return wait.whom.empty() ? std::nullopt : std::optional{wait};
}

void group_rounds::add_figures(figure_list& figures) const {
  for (const auto& [worker, time] : late_)
    add_figure(figures, measure::late_seconds, time, std::to_string(worker));
}

}  // namespace troupe::internal
