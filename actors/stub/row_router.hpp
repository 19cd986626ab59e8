#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "learning/plan/plan.hpp"
#include "learning/tables/distinct_keys.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/rows.hpp"

namespace troupe::internal {

/// A Stub's work on one lookup. It merges the keys of the node's Workers, so that the node asks for
/// each once a round, gives each Worker its part of the answers, and splits gradients by Server.
class row_router {
 public:
  /// `workers` counts those of the group on this node. With `sends_counts`, shares say how often
  /// each key occurred.
  row_router(const lookup& tables, std::size_t workers, std::uint32_t servers, bool sends_counts,
             buffer_pool& pool);

  /// Whether the Workers' keys must come with their occurrences and fields.
  bool needs_counts() const { return sends_counts_ || !tables_.frozen_fields.empty(); }

  /// Keeps a Worker's keys until its next pull. Returns whether all have now asked for the round.
  bool ask(std::uint32_t rank, message::pull request);

  /// The distinct keys to ask of each Server. It may run on a compute thread.
  std::vector<payload> merge_keys();

  /// Takes a Server's rows for those keys. One that was asked for none need not answer.
  void answer(std::uint32_t server, table_rows rows);

  /// Each Worker's rows, by rank, once all answers are in. It may run on a compute thread.
  std::map<std::uint32_t, table_rows> rows_by_rank();

  /// The part of a Worker's gradients that goes to one Server.
  message::update_rows share_of(std::uint32_t rank, const message::push_rows& push,
                                std::uint32_t server) const;

 private:
  struct asker {
    key_list keys;
    /// For each key, its place in its Server's answer. Unused by a node's only Worker.
    std::vector<std::uint32_t> places;
  };

  payload merge_keys_of(std::uint32_t server);
  payload gather(const asker& worker, std::size_t table) const;
  void drop_frozen_keys(std::span<const std::uint32_t> fields, message::update_rows& share) const;

  const lookup& tables_;
  std::size_t workers_;
  bool sends_counts_;
  buffer_pool& pool_;
  std::uint64_t round_ = 0;
  std::size_t asked_ = 0;
  std::map<std::uint32_t, asker> askers_;
  key_numbering numbering_;
  /// By Server.
  std::vector<std::size_t> keys_asked_;
  std::vector<table_rows> answers_;
};

/// What a Worker's keys would cost each Server if repeated ones were not merged.
sparse_load measure_load(const message::pull& request, const lookup& tables);

}  // namespace troupe::internal
