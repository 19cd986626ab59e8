#pragma once

#include <map>
#include <memory>

#include "actors/node/actor_logic.hpp"
#include "actors/node/training_setup.hpp"

namespace troupe::internal {

/// The one door to parameters for a node's Workers. It holds each Worker's newest values and parks
/// fetches; a subclass for each road moves gradients out and values in.
class stub : public logic_of<role::stub> {
 public:
  void on(actor_address from, message::fetch request) final;

 protected:
  explicit stub(training_setup setup);

  /// Gives a Worker a bucket's new values, now or when it asks.
  void provide(std::uint32_t worker, message::bucket_values values);

  const training_setup& setup() const { return setup_; }
  const plan& layout() const { return setup_.job->layout; }

 private:
  /// Gets a bucket's values as the generation starts. Later versions answer gradients.
  virtual void get_first_values(std::uint32_t worker, std::uint32_t bucket) = 0;

  struct shelf {
    std::optional<message::bucket_values> newest;
    std::optional<std::uint64_t> wanted_version;
  };

  void hand_over(std::uint32_t worker, shelf& place);

  const training_setup setup_;
  /// By worker and bucket.
  std::map<std::pair<std::uint32_t, std::uint32_t>, shelf> shelves_;
};

/// The `allreduce` road: gradients are reduce-scattered round the ring, each rank's segment goes
/// to its Server, and the new values are allgathered.
std::shared_ptr<stub> make_ring_stub(training_setup setup);

/// The `servers` road: local gradients are added on `lane` as far as the sum's tree allows, and go
/// to the Servers slice by slice; the replies are put together once for all local Workers.
std::shared_ptr<stub> make_server_stub(training_setup setup, executor& lane);

}  // namespace troupe::internal
