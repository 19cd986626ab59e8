#include "actors/runtime/actor_meter.hpp"

#include "messages/message_facts.hpp"

namespace troupe::internal {

std::string_view actor_meter::name_of(std::size_t kind) {
  return kind == work_done ? "work_done" : name_of_kind(kind);
}

void actor_meter::kind_counters::list(figure_list& figures, std::string_view name) const {
  if (handled > 0) {
    add_figure(figures, measure::messages, handled, name);
    add_figure(figures, measure::handling_seconds, handling, name);
  }
  if (received_bytes > 0)
    add_figure(figures, measure::received_bytes, received_bytes, name);
  if (sent_bytes > 0)
    add_figure(figures, measure::sent_bytes, sent_bytes, name);
}

void actor_meter::list(figure_list& figures) const {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind)
    kinds_[kind].list(figures, name_of(kind));
  add_figure(figures, measure::work_seconds, duration(work_.load(std::memory_order_relaxed)));
}

}  // namespace troupe::internal
