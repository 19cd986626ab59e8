#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace troupe::internal {

enum class operation_kind {
  compute,     ///< Runs on the Worker's compute thread.
  fetch,       ///< Waits for a bucket's values.
  push,        ///< Sends a bucket's gradient.
  collective,  ///< Sums a buffer of float64 over some Workers.
  send,        ///< Sends a buffer of float32 to another Worker.
  receive,     ///< Fills one from it.
  pull,        ///< Waits for the rows of a lookup's keys.
  push_rows,   ///< Sends their gradients.
};

/// One thing that a Worker does in a step.
struct operation {
  operation_kind kind = operation_kind::compute;
  /// For people, such as `forward fc1`.
  std::string name;
  /// The bucket to fetch or push, the lookup to pull or push, or the layer to compute. Between
  /// Workers, it numbers the exchange: the same for all who take part, and once in a round.
  std::uint32_t subject = 0;
  /// What to compute. The worker algorithm gives it its meaning.
  std::uint32_t action = 0;
  /// Earlier operations that must be done first.
  std::vector<std::size_t> needs;
  /// Within the group: all who take part in a `collective`, ascending, or a transfer's other end.
  std::vector<std::uint32_t> ranks;
  /// Whether what it computes is the input, which telemetry times apart.
  bool reads_data = false;
  /// Whether the round before, if there was one, has already done it as its last work.
  bool is_done_ahead = false;
};

using operation_list = std::vector<operation>;

/// Tracks one pass through a list of operations, and says which may start.
class operation_tracker {
 public:
  /// Starts a pass. The list must outlive it.
  void begin(const operation_list& operations, bool follows_round = false);

  /// Marks as started, and returns, the operations other than compute that are ready.
  const std::vector<std::size_t>& start_exchanges();

  /// Marks as started, and returns, the first ready compute operation and those straight after it
  /// that need nothing else. The run ends where an exchange follows, so that this can leave early.
  std::vector<std::size_t> start_compute();

  void finish(std::size_t index);

  bool done() const { return unfinished_ == 0; }

  /// The first exchange that was started and has not finished, or null.
  const operation* pending_exchange() const;

 private:
  enum class state : std::uint8_t { waiting, started, finished };

  /// Whether it may start, if the operations from `assumed_from` on count as finished.
  bool ready(std::size_t index, std::size_t assumed_from) const;

  const operation_list* operations_ = nullptr;
  std::vector<state> states_;
  std::vector<std::size_t> exchanges_;
  std::size_t unfinished_ = 0;
};

}  // namespace troupe::internal
