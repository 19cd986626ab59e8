#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/server/lookup_tables.hpp"
#include "actors/server/server_setup.hpp"

namespace troupe::internal {

/// The Server's own record of a lookup: for each worker group, the shares of coming steps and who
/// is waiting for rows. The compute thread runs tasks in order, so a read that is taken out after
/// an update sees it.
class lookup_state {
 public:
  struct parked_read {
    std::uint32_t stub = 0;
    message::get_rows request;
  };

  /// With `counts_keys`, shares must say how often each key occurred.
  lookup_state(const lookup& layout, const steps_by_group& groups, std::uint32_t workers,
               bool counts_keys);

  /// How many of the group's steps have been taken out, and how many of those are applied.
  std::uint64_t step_of(std::uint32_t group) const { return groups_.at(group).step; }
  std::uint64_t applied(std::uint32_t group) const { return groups_.at(group).applied; }

  /// Keeps the shares. A repeat counts once; a share that cannot be part of the sum is an error.
  void accumulate(message::update_rows update);

  /// These four are as in `slice_state`.
  bool is_whole(std::uint32_t group, std::optional<std::uint32_t> poured_contributors) const;
  row_shares shares_of(std::uint32_t group) const;
  row_shares take_update(std::uint32_t group);
  void finish_update(std::uint32_t group) { ++groups_.at(group).applied; }

  void park(std::uint32_t stub, message::get_rows request);

  /// Takes out the parked reads whose version has come.
  std::vector<parked_read> take_readable();

  /// The ranks whose share of the group's next step is missing.
  std::vector<std::uint32_t> missing_ranks(std::uint32_t group) const;

 private:
  using shares_by_rank = std::map<std::uint32_t, sparse_share>;

  struct group_record {
    std::uint64_t step = 0;
    std::uint64_t applied = 0;
    std::map<std::uint64_t, shares_by_rank> shares;
    std::multimap<std::uint64_t, parked_read> parked;
  };

  const shares_by_rank& next_shares(std::uint32_t group) const;

  const lookup& layout_;
  std::uint32_t workers_;
  bool counts_keys_;
  std::map<std::uint32_t, group_record> groups_;
};

}  // namespace troupe::internal
