#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/links/link_manager.hpp"
#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

/// What a process tells a world's Tracker as it dials.
job_identity claim_of(const communicator_options& options, const std::string& host);

/// Such as `rank 2` or `ranks 2, 5`.
std::string name_ranks(const std::vector<std::uint32_t>& ranks);

/// Which process holds which seat of a world, and which rank. Seats are node indices from 1, in
/// order of arrival; ranks may be known only once all are taken. Any thread may use it.
class seating final : public node_assigner {
 public:
  explicit seating(std::uint32_t ranks) : holders_(ranks) {}

  node_index seat(const job_identity& claim,
                  const std::function<bool(node_index)>& is_linked) override;
  std::string contest_for(node_index seat) const override;

  /// Gives the holders that have no rank the free ones, by host and then by task id, for good.
  /// Returns each rank's seat. All seats must be taken.
  std::vector<node_index> assign_ranks();

  /// The `program_identity` of a seat's holder.
  std::string program_at(node_index seat) const;

  /// Names their holders, or those for whom they are still empty.
  std::string name_of(const std::vector<node_index>& seats) const;

 private:
  struct holder {
    std::string task;
    std::string host;
    std::optional<std::uint32_t> rank;
    std::string program;
    job_identity tuning;
  };

  holder read_claim(const job_identity& claim) const;
  std::optional<node_index> find_seat(const std::function<bool(const holder&)>& matches) const;
  node_index choose_seat(const holder& comer,
                         const std::function<bool(node_index)>& is_linked) const;
  std::optional<holder>& holder_at(node_index seat) { return holders_.at(seat - 1); }
  const std::optional<holder>& holder_at(node_index seat) const { return holders_.at(seat - 1); }
  std::vector<std::uint32_t> free_ranks() const;

  mutable std::mutex mutex_;
  std::vector<std::optional<holder>> holders_;
  bool assigned_ = false;
};

}  // namespace troupe::internal
