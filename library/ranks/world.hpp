#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "learning/storage/run_folder.hpp"
#include "library/ranks/session.hpp"
#include "library/ranks/tracker_host.hpp"

namespace troupe::internal {

/// One rank of a program, across generations. All its communicators share it.
class world {
 public:
  /// These block until all ranks have joined.
  static std::shared_ptr<world> join(const communicator_options& options);
  static std::vector<std::shared_ptr<world>> in_process(const communicator_options& options,
                                                        std::uint32_t ranks);

  world(communicator_options options, std::shared_ptr<shared_heap> heap);
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world();

  std::uint32_t rank() const { return static_cast<std::uint32_t>(*options_.rank); }
  std::uint32_t size() const { return static_cast<std::uint32_t>(*options_.size); }
  int attempt() const { return options_.attempt; }
  const std::shared_ptr<shared_heap>& heap() const { return heap_; }

  /// Throws if there is none, with the reason.
  std::shared_ptr<session> current() const;

  /// As `current`, but first joins the next generation if a loss has ended this one.
  std::shared_ptr<session> recovered();

  void shut_down();

  /// Returns false if the channel's last user is still alive.
  bool claim_channel(std::uint64_t channel, std::weak_ptr<const void> user);

 private:
  static void shut_down_at_exit(const std::shared_ptr<world>& joined);
  bool is_idle() const;
  void shut_down_or_warn();
  void enter(std::shared_ptr<session> next);
  void enter_first();
  void host_tracker();
  void await_other_ranks(tracker_host& tracker) const;

  /// With the rank and size, once they are known.
  communicator_options options_;
  const std::shared_ptr<shared_heap> heap_;
  const std::uint64_t incarnation_;
  std::optional<run_lock> folder_;
  std::unique_ptr<world_secret> secret_;
  std::atomic<bool> tracker_lost_a_rank_ = false;
  std::unique_ptr<tracker_host> tracker_;
  std::shared_ptr<rank_threads> threads_;

  mutable std::mutex mutex_;
  std::shared_ptr<session> session_;
  /// Why there is no session.
  std::exception_ptr why_no_session_;
  std::map<std::uint64_t, std::weak_ptr<const void>> channel_users_;
};

}  // namespace troupe::internal
