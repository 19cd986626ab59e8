#pragma once

#include <map>
#include <optional>
#include <vector>

#include "learning/plan/plan.hpp"
#include "learning/tables/distinct_keys.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/rows.hpp"

namespace troupe::internal {

/// One step's shares, in rank order.
using row_shares = std::vector<message::update_rows>;

using table_snapshots = std::vector<std::shared_ptr<table_snapshot>>;

/// A Server's shards of the tables of one lookup. Only the Server's lane touches them.
class lookup_tables {
 public:
  /// A row that is no longer finite. `table` counts within the lookup.
  struct bad_row {
    std::size_t table = 0;
    std::uint64_t key = 0;
  };

  lookup_tables(const lookup& layout, std::vector<sparse_table> tables)
      : layout_(layout), tables_(std::move(tables)) {}

  table_rows read(const message::get_rows& request, buffer_pool& pool) const;

  /// Adds the shares in rank order, and updates each table once.
  std::optional<bad_row> apply(std::uint64_t update_number, const row_shares& shares);

  table_snapshots snapshot();

 private:
  void merge_keys(const row_shares& shares);
  void sum_gradients(const row_shares& shares, std::size_t table);

  const lookup& layout_;
  std::vector<sparse_table> tables_;
  key_numbering numbering_;
  /// The number of each key of each share, one share after another.
  std::vector<std::uint32_t> places_;
  std::vector<std::uint32_t> occurrences_;
  std::vector<float> gradient_;
};

/// The Server's own record of a lookup: the shares of coming steps, and who is waiting for rows.
/// The lane runs tasks in order, so a read that is taken out after an update sees it.
class lookup_state {
 public:
  struct parked_read {
    std::uint32_t stub = 0;
    message::get_rows request;
  };

  lookup_state(const lookup& layout, std::uint64_t version, std::uint32_t workers)
      : layout_(layout), workers_(workers), version_(version), applied_(version) {}

  /// What the tables reach once the updates that were taken out are applied, and what they have.
  std::uint64_t version() const { return version_; }
  std::uint64_t applied() const { return applied_; }

  /// Keeps a share. A repeat counts once; a share that cannot be part of the sum is an error.
  void accumulate(message::update_rows share);

  /// Takes the next update out, once every rank's share is in. After the step's pour, the shares of
  /// its `poured_contributors` ranks are enough.
  std::optional<row_shares> take_update(std::optional<std::uint32_t> poured_contributors);
  void finish_update() { ++applied_; }

  void park(std::uint32_t stub, message::get_rows request);

  /// Takes out the parked reads whose version has come.
  std::vector<parked_read> take_readable();

  /// The ranks whose share of the step that reads `version()` is missing.
  std::vector<std::uint32_t> missing_ranks() const;

 private:
  const lookup& layout_;
  std::uint32_t workers_;
  std::uint64_t version_;
  std::uint64_t applied_;
  /// By step, then by rank.
  std::map<std::uint64_t, std::map<std::uint32_t, message::update_rows>> shares_;
  std::multimap<std::uint64_t, parked_read> parked_;
};

}  // namespace troupe::internal
