#pragma once

// A program's ranks share no folder. But without TLS or `insecure` they are all on one machine, so
// their Tracker keeps its secret in /tmp, under a random name that it tells whoever dials it.

#include <cstdint>
#include <string>

#include "actors/runtime/links/secret_proof.hpp"
#include "include/troupe/communicator_options.hpp"
#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// The secret of one world, and its file. With TLS or `insecure` there is neither.
class world_secret {
 public:
  /// Also removes the files of this user's worlds that were killed.
  explicit world_secret(const communicator_options& options);
  world_secret(const world_secret&) = delete;
  world_secret& operator=(const world_secret&) = delete;
  ~world_secret();

  secret_source for_tracker() const;

 private:
  std::uint64_t name_ = 0;
  std::string secret_;
  file_descriptor file_;
};

secret_source secret_for_rank(const communicator_options& options);

}  // namespace troupe::internal
