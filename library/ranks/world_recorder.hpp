#pragma once

#include <optional>
#include <vector>

#include "actors/tracker/job_recorder.hpp"
#include "learning/storage/checkpoint_store.hpp"
#include "library/ranks/tracker_host.hpp"

namespace troupe::internal {

/// A world's last checkpoint, and its output. The checkpoint stays in memory, so that ranks need no
/// shared file system; with a folder, it is also committed there.
class world_recorder final : public recorder {
 public:
  world_recorder(std::uint32_t ranks, std::filesystem::path out, world_events events);

  generation_start begin_generation(bool planned) override;
  void require_current() const override;
  void list_nodes(const std::vector<node_listing>& /*nodes*/) override {}
  void conclude(ending how, const std::string& cause, const evaluations& results) override;

  /// All ranks have joined, and rank 0 has this `program_identity`. Refuses the checkpoint of
  /// another. It touches no file, and no `begin_generation` may be under way.
  void accept(const std::string& program);

  /// Takes a part for each rank, and returns the new version.
  std::uint64_t commit(std::vector<message::save_state> parts);
  message::served state_of(std::uint32_t rank) const;

 private:
  void load(const checkpoint& newest);

  std::filesystem::path out_;
  world_events events_;
  std::optional<checkpoint_store> store_;
  std::uint64_t generation_ = 0;
  std::uint64_t version_ = 0;
  /// Until `accept`, that of the checkpoint which was loaded, if it names any.
  std::string program_;
  bool accepted_ = false;
  std::vector<message::save_state> parts_;
};

}  // namespace troupe::internal
