#include "actors/monitor/table_sizes.hpp"

#include <algorithm>

namespace troupe::internal {

void table_sizes::note(const node_report& report) {
  for (const actor_report& actor : report.actors) {
    for (const figure& each : actor.figures) {
      if (each.what == measure::held_rows)
        parts_[each.label][actor.address.index].rows = each.value;
      else if (each.what == measure::held_bytes)
        parts_[each.label][actor.address.index].bytes = each.value;
    }
  }
}

std::map<std::string, table_size> table_sizes::totals() const {
  std::map<std::string, table_size> tables;
  for (const auto& [name, parts] : parts_) {
    table_size& total = tables[name];
    // Each server group has a copy of the table, which may lack the others' newest rows.
    std::map<std::uint32_t, double> rows_by_group;
    for (const auto& [server, part] : parts) {
      total.rows = std::max(total.rows, rows_by_group[server / servers_a_group_] += part.rows);
      total.bytes += part.bytes;
    }
  }
  return tables;
}

}  // namespace troupe::internal
