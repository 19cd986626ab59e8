#include "actors/runtime/actor_meter.hpp"

#include "messages/message_facts.hpp"

namespace troupe::internal {

std::string_view actor_meter::name_of(std::size_t kind) {
  return kind == work_done ? "work_done" : name_of_kind(kind);
}

void actor_meter::list(figure_list& figures) const {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    const kind_counters& counters = kinds_[kind];
    const std::string_view name = name_of(kind);
    if (counters.handled > 0) {
      add_figure(figures, measure::messages, counters.handled, name);
      add_figure(figures, measure::handling_seconds, counters.handling, name);
    }
    if (counters.received_bytes > 0)
      add_figure(figures, measure::received_bytes, counters.received_bytes, name);
    if (counters.sent_bytes > 0)
      add_figure(figures, measure::sent_bytes, counters.sent_bytes, name);
  }
  add_figure(figures, measure::work_seconds, duration(work_.load(std::memory_order_relaxed)));
}

}  // namespace troupe::internal
