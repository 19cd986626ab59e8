#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "learning/plan/plan.hpp"
#include "learning/tables/distinct_keys.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/rows.hpp"

namespace troupe::internal {

/// A Stub's work on one lookup. It lists the keys of the node's Workers by Server, gives each
/// Worker its part of the answers, and splits gradients by Server.
///
/// A Server makes all its keys distinct anyway. So lists are merged only for a Server that is
/// *remote*, to which every repeated key and its row would cost bytes on a socket.
class row_router {
 public:
  /// `workers` counts those of the group on this node, and `is_remote` is by Server. With
  /// `sends_counts`, shares say how often each key occurred.
  row_router(const lookup& tables, std::size_t workers, const std::vector<bool>& is_remote,
             bool sends_counts, buffer_pool& pool);

  /// Whether `lists_by_server` has any lists to merge.
  bool merges_keys() const { return std::ranges::any_of(servers_, &server_state::merges_keys); }

  /// Whether the Workers' keys must come with their occurrences and fields.
  bool needs_counts() const { return sends_counts_ || !tables_.frozen_fields.empty(); }

  /// Keeps a Worker's keys until its next pull. Returns whether all have now asked for the round.
  bool ask(std::uint32_t rank, message::pull request);

  /// The lists of keys to ask of each Server, none of them empty. It may run on a compute thread.
  std::vector<std::vector<payload>> lists_by_server();

  /// Takes a Server's rows for those keys. One that was asked for none need not answer.
  void answer(std::uint32_t server, table_rows rows);

  /// Each Worker's rows, by rank, once all answers are in. It may run on a compute thread.
  std::map<std::uint32_t, table_rows> rows_by_rank();

  /// Splits a Worker's gradients by Server. Returns whether all have now pushed for the step.
  bool push(std::uint32_t rank, const message::push_rows& gradients);

  /// Takes out what they have pushed for one Server.
  std::vector<sparse_share> take_shares(std::uint32_t server);

 private:
  struct asker {
    key_list keys;
    /// For each key that was merged, its place in its Server's answer.
    std::vector<std::uint32_t> places;
    /// For each other Server, where this Worker's rows begin in its answer.
    std::vector<std::size_t> first_rows;
  };

  struct server_state {
    bool merges_keys = false;
    std::size_t keys_asked = 0;
    table_rows answer;
    std::vector<sparse_share> shares;
  };

  std::vector<payload> merged_list(std::uint32_t server);
  std::vector<payload> own_lists(std::uint32_t server);
  payload gather(const asker& worker, std::size_t table) const;
  sparse_share share_of(std::uint32_t rank, const table_rows& gradients,
                        std::uint32_t server) const;
  void drop_frozen_keys(std::span<const std::uint32_t> fields, sparse_share& share) const;

  const lookup& tables_;
  std::size_t workers_;
  bool sends_counts_;
  buffer_pool& pool_;
  std::uint64_t round_ = 0;
  std::size_t asked_ = 0;
  std::map<std::uint32_t, asker> askers_;
  key_numbering numbering_;
  std::vector<server_state> servers_;
};

/// What a Worker's keys would cost each Server if repeated ones were not merged.
sparse_load measure_load(const message::pull& request, const lookup& tables);

}  // namespace troupe::internal
