#pragma once

#include <map>
#include <optional>
#include <vector>

#include "learning/optimizers/optimizer.hpp"
#include "messages/actor_address.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/parameters.hpp"

namespace troupe::internal {

/// A slice at one version. Copying it copies references, which pins that version.
struct slice_version {
  std::uint64_t version = 0;
  std::uint64_t updates = 0;
  payload values;
  std::vector<payload> state;
};

/// One step's update of one slice, with all that it needs to run away from the Server.
struct slice_update {
  slice_version content;
  /// In rank order. None if nothing was accumulated.
  std::vector<message::update> shares;

  /// Moves `content` on to the next version. If something is not finite, it is left unusable and
  /// the element's index is returned.
  std::optional<std::size_t> apply(const optimizer& rule, buffer_pool& pool);
};

/// A slice on its Server: its version, the shares of coming steps, and who is waiting for it.
class slice_state {
 public:
  slice_state(message::put creation, std::uint32_t workers);

  std::uint64_t version() const { return content_.version; }

  /// Not while an update is out.
  const slice_version& content() const { return content_; }
  bool updating() const { return updating_; }

  /// Keeps a share. A repeat counts once; a share that cannot be part of the sum is an error.
  void accumulate(message::update share);

  /// Takes the next update out, once every rank's share is in. After the step's pour, the shares of
  /// its `poured_contributors` ranks are enough.
  std::optional<slice_update> take_update(std::optional<std::uint32_t> poured_contributors);
  void finish_update(slice_version next);

  /// Parks a request until the version is at least `version`.
  void park(std::uint32_t stub, std::uint64_t version);

  /// Takes out the parked requests that can now be answered, each Stub once.
  std::vector<std::uint32_t> take_answerable();

  /// The ranks whose share of the current step is missing.
  std::vector<std::uint32_t> missing_ranks() const;

 private:
  std::uint32_t workers_;
  std::size_t size_;
  slice_version content_;
  bool updating_ = false;
  /// By step, then by first rank.
  std::map<std::uint64_t, std::map<std::size_t, message::update>> shares_;
  std::multimap<std::uint64_t, std::uint32_t> parked_;
};

}  // namespace troupe::internal
