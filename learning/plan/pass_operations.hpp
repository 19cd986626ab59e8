#pragma once

// The operations of one Worker's forward and backward pass, and the order that they need.

#include <array>
#include <cstdint>
#include <vector>

#include "learning/net/partition/connection.hpp"
#include "learning/plan/operations.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// The `operation::action`s of back-propagation. The subject of those that pack and unpack is a
/// connection's number among the activations.
enum class pass_action : std::uint32_t {
  take_batch,
  forward,
  loss,
  backward,
  read_next_batch,
  sum_forward,
  sum_backward,
  pack_values,
  unpack_values,
  pack_gradients,
  unpack_gradients,
};

enum class direction : std::uint8_t { forward, backward };

/// One end of a route.
struct transfer {
  std::uint32_t peer = 0;
  std::uint32_t subject = 0;
};

/// What one Worker sends and receives for a connection in one direction, each ascending by peer.
/// `incoming` lists the Worker itself too, if it keeps something.
struct connection_traffic {
  std::vector<transfer> outgoing;
  std::vector<transfer> incoming;
};

/// One Worker's exchanges with the others of its group, numbered alike by all of them.
class worker_exchanges {
 public:
  /// `batch_sizes` has every size that a batch can have.
  worker_exchanges(const plan& layout, std::uint32_t rank,
                   const std::vector<std::size_t>& batch_sizes);

  std::uint32_t rank() const { return rank_; }

  /// The subject of the collective that adds up a layer's sums.
  static std::uint32_t sums_subject(std::size_t layer, direction way) {
    return static_cast<std::uint32_t>(2 * layer) + static_cast<std::uint32_t>(way);
  }

  const connection_traffic& traffic(std::size_t connection, direction way) const {
    return traffic_[connection].at(static_cast<std::size_t>(way));
  }

 private:
  std::uint32_t rank_;
  /// By activation, and then by direction.
  std::vector<std::array<connection_traffic, 2>> traffic_;
};

/// Whether several Workers must add up the sums that this layer asks for when training.
bool shares_sums(const graph& model, const plan& layout, std::size_t layer, direction way);

/// One step. A layer waits only for its own bucket and rows, a gradient leaves as soon as the last
/// layer of its bucket or lookup is done, and the next batch is read while the gradients travel.
operation_list training_operations(const graph& model, const plan& layout,
                                   const worker_exchanges& exchanges);

/// One batch of the validation or test set.
operation_list evaluation_operations(const graph& model, const plan& layout,
                                     const worker_exchanges& exchanges);

}  // namespace troupe::internal
