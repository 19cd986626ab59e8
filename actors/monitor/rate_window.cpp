#include "actors/monitor/rate_window.hpp"

#include <algorithm>

#include "actors/monitor/measures.hpp"

namespace troupe::internal {
namespace {

/// Bounds the reports kept, however short the ticks.
constexpr duration least_between_kept = std::chrono::milliseconds(400);

bool has_been_reset(const figure_list& earlier, const figure_list& now) {
  return std::ranges::any_of(earlier, [&](const figure& each) {
    return entry_of(each.what).is_counter && value_of(now, each.what, each.label) < each.value;
  });
}

template <class Owner, class Key>
const figure_list* figures_of(const std::vector<Owner>& owners, const Key& key, Key Owner::*name) {
  const auto found = std::ranges::find(owners, key, name);
  return found == owners.end() ? nullptr : &found->figures;
}

}  // namespace

/// An actor or link may be younger than the window, or have had a predecessor in it.
template <class Find>
void rate_window::rate(figure_list& figures, duration now, Find earlier_figures) const {
  for (const past_report& past : past_) {
    const figure_list* const earlier = earlier_figures(past.report);
    if (earlier == nullptr || past.when >= now || has_been_reset(*earlier, figures))
      continue;
    for (figure& each : figures) {
      if (entry_of(each.what).is_counter)
        each.rate =
            (each.value - value_of(*earlier, each.what, each.label)) / in_seconds(now - past.when);
    }
    return;
  }
}

void rate_window::add_rates(node_report& report, duration now) {
  while (past_.size() > 1 && now - past_[1].when >= length)
    past_.pop_front();
  rate(report.figures, now, [](const node_report& past) { return &past.figures; });
  for (actor_report& actor : report.actors)
    rate(actor.figures, now, [&](const node_report& past) {
      return figures_of(past.actors, actor.address, &actor_report::address);
    });
  for (link_report& link : report.links)
    rate(link.figures, now, [&](const node_report& past) {
      return figures_of(past.links, link.peer, &link_report::peer);
    });
  if (past_.empty() || now - past_.back().when >= least_between_kept ||
      report.actors.size() != past_.back().report.actors.size())
    past_.push_back({now, report});
}

}  // namespace troupe::internal
