#pragma once

#include <map>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// The job's sparse tables, from each Server's last report. A Server that is lost or still loading
/// keeps its part, since the rows are not gone with it.
class table_sizes {
 public:
  explicit table_sizes(std::uint32_t servers_a_group) : servers_a_group_(servers_a_group) {}

  void note(const node_report& report);

  std::map<std::string, table_size> totals() const;

 private:
  std::uint32_t servers_a_group_;
  /// By table, and then by Server.
  std::map<std::string, std::map<std::uint32_t, table_size>> parts_;
};

}  // namespace troupe::internal
