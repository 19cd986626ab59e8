#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/algorithms/worker_algorithm.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/rows.hpp"

namespace troupe::internal {

/// The payloads of a round, as the Worker sends and receives them.
struct round_payloads {
  explicit round_payloads(const plan& layout);

  /// By bucket: what `fetch` brought, and what `push` sends.
  std::vector<payload> values;
  std::vector<payload> gradients;
  /// By bucket: what `fetch` brought if it is factored.
  std::vector<std::vector<payload>> slices;
  /// By lookup: what `pull` asks for and brings, and what `push_rows` sends.
  std::vector<key_list> keys;
  std::vector<table_rows> rows;
  std::vector<table_rows> row_gradients;
  /// By lookup, as in `message::pulled_rows`.
  std::vector<bool> needs_counts;
  /// By subject: what a `collective` or a `send` takes, and the room that a `receive` takes. A
  /// `collective` and a `receive` put their result there, which must only be read.
  std::vector<payload> exchanged;
  payload ranked;
  round_results results;
};

/// Shows those payloads to the algorithm for one operation, and takes new ones from the pool. So
/// the algorithm writes straight into what is sent.
class pooled_buffers final : public round_buffers {
 public:
  pooled_buffers(const plan& layout, buffer_pool& pool, round_payloads& payloads)
      : layout_(layout), pool_(pool), payloads_(payloads) {}

  std::span<const float> values(std::uint32_t bucket) override;
  std::span<float> gradients(std::uint32_t bucket) override;
  std::span<const float> slice_values(std::uint32_t bucket, std::size_t place) override;
  std::span<float> factors(std::uint32_t bucket, std::size_t count) override;
  std::span<std::byte> room(std::uint32_t subject, std::size_t bytes) override;
  std::span<const std::byte> result(std::uint32_t subject) override;
  void set_keys(std::uint32_t lookup, const batch_keys& keys) override;
  std::span<const float> rows(table_place table) override;
  std::span<float> row_gradients(table_place table) override;
  void set_ranked(std::span<const ranked_row> ranked) override;
  round_results& results() override { return payloads_.results; }

 private:
  const plan& layout_;
  buffer_pool& pool_;
  round_payloads& payloads_;
  /// The results of exchanges, which go back to their pools when the operation ends.
  std::vector<payload> taken_;
};

}  // namespace troupe::internal
