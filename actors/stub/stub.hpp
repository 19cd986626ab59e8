#pragma once

#include <map>
#include <memory>

#include "actors/runtime/actor_logic.hpp"
#include "actors/stub/row_exchange.hpp"
#include "actors/stub/value_cache.hpp"

namespace troupe::internal {

/// Gets parameters for a node's Workers and sends their gradients on, so that a Worker need not
/// know where the Servers are. One of two subclasses moves the dense gradients out
/// and the values in. Sparse rows always go straight to and from the Servers.
class stub : public logic_of<role::stub> {
 public:
  void on(actor_address from, message::fetch request) final;
  void on(actor_address from, message::pull request) final;
  void on(actor_address from, message::row_values reply) final;
  void on(actor_address from, message::push_rows push) final;
  void on(actor_address from, message::sampled_enough) final;

  std::optional<awaited> waiting_for() const final;

  /// The newest version of each bucket that it holds for any Worker.
  std::map<std::uint32_t, std::uint64_t> bucket_versions() const { return values_.versions(); }

 protected:
  stub(training_setup setup, executor& compute_thread);

  /// Gives a Worker a bucket's new values, now or when it asks.
  void provide(std::uint32_t worker, message::bucket_values values) {
    values_.store(worker, std::move(values));
  }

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

  const training_setup setup_;
  executor& compute_thread_;
  value_cache values_;
  /// By group and lookup.
  std::map<std::pair<std::uint32_t, std::uint32_t>, row_exchange> rows_;
};

/// For a plan that `uses_ring`: gradients are reduce-scattered round the ring, each rank's segment
/// goes to its Server, and the new values are allgathered.
std::shared_ptr<stub> make_ring_stub(training_setup setup, executor& compute_thread);

/// For any other plan: the node's gradients are added on `compute_thread` as far as the
/// sum's tree allows, and go to the Servers slice by slice. The replies are put together once for
/// all the node's Workers. A factored bucket is neither added nor put together.
std::shared_ptr<stub> make_server_stub(training_setup setup, executor& compute_thread);

}  // namespace troupe::internal
