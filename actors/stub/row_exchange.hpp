#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "actors/runtime/actor_self.hpp"
#include "actors/stub/row_router.hpp"
#include "messages/training_setup.hpp"

namespace troupe::internal {

/// Moves the rows of one lookup between the Servers and one group's Workers on a node. Its
/// `row_router` rearranges the keys and rows, and it sends and awaits the messages.
class row_exchange {
 public:
  /// `workers` counts those of the group on this node.
  row_exchange(actor_self self, const training_setup& setup, executor& compute_thread,
               std::uint32_t group, std::uint32_t lookup, std::size_t workers);

  /// Once all the Workers have pulled, each Server is asked for its keys. Until the balance check
  /// has seen enough, the Barrier is sent the load of each training pull.
  void pull(std::uint32_t rank, message::pull request);

  void stop_sampling() { samples_load_ = false; }

  /// Once all the Servers have answered, each Worker is sent its rows.
  void add_rows(server_at sender, table_rows rows);

  /// Once all the Workers have pushed, every Server is sent its shares, even empty ones.
  void push(std::uint32_t rank, const message::push_rows& gradients);

  std::optional<awaited> waiting_for() const;

 private:
  void ask_servers(std::vector<std::vector<payload>> lists);
  void answer_workers_if_whole();

  /// Only heavy work goes to the compute thread, where it may have to queue.
  void run(bool is_heavy, std::function<void()> work, std::function<void()> then);

  actor_self self_;
  const training_setup& setup_;
  executor& compute_thread_;
  row_router router_;
  /// What every Server is asked, but for the keys.
  message::get_rows request_;
  std::set<std::uint32_t> unanswered_servers_;
  bool samples_load_;
};

}  // namespace troupe::internal
