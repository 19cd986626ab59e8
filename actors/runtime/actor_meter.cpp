#include "actors/runtime/actor_meter.hpp"

#include "messages/message_facts.hpp"

namespace troupe::internal {

std::string_view actor_meter::name_of(std::size_t kind) {
  return kind == work_done ? "work_done" : name_of_kind(kind);
}

void actor_meter::list(figure_list& figures) const {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    const kind_tally& tally = kinds_[kind];
    const std::string_view name = name_of(kind);
    if (tally.handled > 0) {
      add_figure(figures, measure::messages, tally.handled, name);
      add_figure(figures, measure::handling_seconds, tally.handling, name);
    }
    if (tally.received_bytes > 0)
      add_figure(figures, measure::received_bytes, tally.received_bytes, name);
    if (tally.sent_bytes > 0)
      add_figure(figures, measure::sent_bytes, tally.sent_bytes, name);
  }
  add_figure(figures, measure::work_seconds, duration(work_.load(std::memory_order_relaxed)));
}

}  // namespace troupe::internal
