#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "config/nested_option.hpp"
#include "learning/base/identity.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/tables/table_spec.hpp"

namespace troupe::internal {

/// The most updates in a table's life, those of the runs that it continues included.
inline constexpr std::uint64_t most_table_updates = 0xFFFF'FFFE;

/// What a key counts against a cap, besides its row or count: 8 bytes for itself, 4 for its last
/// update, and 12 for the index and the queue of eviction. Which rows a cap keeps depends on
/// these figures, so they stay as they are even if the real ones change.
inline constexpr std::uint64_t bytes_per_key = 24;
inline constexpr std::uint64_t bytes_per_waiting_key = bytes_per_key + 4;

/// All that decides what a table holds, besides its gradients.
struct table_settings {
  std::string name;
  std::uint32_t dim = 1;
  /// First values are normal with this deviation, or 0.
  float initial_deviation = 0;
  std::uint64_t seed = 0;
  std::shared_ptr<const optimizer> rule;

  /// A key gets its row once it has occurred this often.
  std::uint32_t admit_count = 1;
  /// Or, in each step in which it occurs, with this probability.
  double admit_probability = 1;

  /// A key is forgotten once this many steps have passed without it. 0 is never.
  std::uint64_t idle_steps = 0;
  /// For the whole table, and divided evenly among its shards. 0 is no cap.
  std::uint64_t memory_cap_bytes = 0;

  bool needs_admission() const { return admit_count > 1 || admit_probability < 1; }
};

inline constexpr boolean_option frozen_table_option{
    "frozen",
    "Whether training leaves the table's loaded rows as they are. By default each feature says.",
    optional_key};

/// `optimizer`, `admit`, `evict` and `frozen`, which every layer with a table takes.
extern const option_group table_keys;

/// With a table's name after it, the entry of its own optimizer in a job's identity.
inline constexpr const char* table_optimizer_entry = "optimizer of layer ";

/// Reads `table_keys`. `job_rule` stands in for an absent `optimizer`. Enters what is set in
/// `identity`, though not under `model`, since a continued run may change it.
table_settings read_table_settings(const table_spec& table, std::uint64_t seed,
                                   std::shared_ptr<const optimizer> job_rule,
                                   job_identity& identity);

/// What one row counts against the cap: its values, state, counters and place in the index.
std::uint64_t bytes_per_row(const table_settings& settings);

}  // namespace troupe::internal
