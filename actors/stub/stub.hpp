#pragma once

#include <map>
#include <memory>
#include <set>

#include "actors/runtime/actor_logic.hpp"
#include "actors/runtime/training_setup.hpp"
#include "actors/stub/row_router.hpp"

namespace troupe::internal {

/// The one door to parameters for a node's Workers. It holds each Worker's newest values and parks
/// fetches; a subclass for each road moves dense gradients out and values in. Sparse rows are
/// pulled from the Servers and pushed to them on either road.
class stub : public logic_of<role::stub> {
 public:
  void on(actor_address from, message::fetch request) final;
  void on(actor_address from, message::pull request) final;
  void on(actor_address from, message::row_values reply) final;
  void on(actor_address from, message::push_rows push) final;
  void on(actor_address from, message::sampled_enough) final;

  std::optional<awaited> waiting_for() const final;

  /// The newest version of each bucket that it holds for any Worker.
  std::map<std::uint32_t, std::uint64_t> bucket_versions() const;

 protected:
  stub(training_setup setup, executor& compute_thread);

  /// Gives a Worker a bucket's new values, now or when it asks.
  void provide(std::uint32_t worker, message::bucket_values values);

  const training_setup& setup() const { return setup_; }
  const plan& layout() const { return setup_.job->layout; }
  executor& compute_thread() const { return compute_thread_; }
  precision format_of(std::uint32_t bucket) const {
    return layout().buckets[bucket].gradient_format;
  }

  /// A Worker's place among the bucket's contributors.
  std::uint32_t place_in(std::uint32_t bucket, std::uint32_t worker) const;

 private:
  virtual std::optional<awaited> awaited_values() const = 0;

  /// Gets a bucket's values as the generation starts. Later versions answer gradients.
  virtual void get_first_values(std::uint32_t worker, std::uint32_t bucket) = 0;

  struct shelf {
    std::optional<message::bucket_values> newest;
    std::optional<std::uint64_t> wanted_version;
  };

  /// One lookup of one worker group.
  struct row_desk {
    row_router router;
    /// What every Server is asked, but for the keys.
    message::get_rows request;
    std::set<std::uint32_t> unanswered_servers;
  };

  void hand_over(std::uint32_t worker, shelf& place);
  void ask_servers(row_desk& rows, std::vector<payload> keys);
  void deal_if_answered(row_desk& rows);

  /// Merging several Workers' keys is work for the compute thread. One Worker's need none, and must
  /// not queue behind it.
  void route(std::function<void()> work, std::function<void()> then);

  const training_setup setup_;
  executor& compute_thread_;
  /// By worker and bucket.
  std::map<std::pair<std::uint32_t, std::uint32_t>, shelf> shelves_;
  /// By group and lookup.
  std::map<std::pair<std::uint32_t, std::uint32_t>, row_desk> rows_;
  bool sampling_load_;
};

/// The `allreduce` road: gradients are reduce-scattered round the ring, each rank's segment goes
/// to its Server, and the new values are allgathered.
std::shared_ptr<stub> make_ring_stub(training_setup setup, executor& compute_thread);

/// The `servers` road: local gradients are added on `compute thread` as far as the sum's tree
/// allows, and go to the Servers slice by slice; the replies are put together once for all local
/// Workers.
std::shared_ptr<stub> make_server_stub(training_setup setup, executor& compute_thread);

}  // namespace troupe::internal
