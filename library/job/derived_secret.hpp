#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "actors/runtime/links/link_settings.hpp"
#include "learning/storage/run_place.hpp"

namespace troupe::internal {

/// The id and the secret of a run in an object store. Whoever may read a bucket could read a secret
/// there, so each node derives it from the id and from its own key to the store.
///
/// Links must not wait for a store, so they get what was last read. Any thread may call.
class derived_secret : public std::enable_shared_from_this<derived_secret> {
 public:
  /// Blocks on the store. For a run in a folder it does nothing.
  void refresh(const run_place& run);

  /// Has the links of a run in an object store use it.
  void give_to(link_settings& links);

  /// Empty while the run has no label.
  std::string run_id() const;

 private:
  std::optional<std::string> secret() const;

  mutable std::mutex mutex_;
  std::string run_id_;
  std::optional<std::string> secret_;
};

}  // namespace troupe::internal
