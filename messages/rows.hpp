#pragma once

// How the rows of sparse tables move. Tables that read the same source form a *lookup*, and share
// their keys and messages. Versions are those of messages/parameters.hpp.
//
//   Worker -> Stub      pull, push_rows          Stub    -> Worker   pulled_rows
//   Stub   -> Server    get_rows, update_rows    Server  -> Stub     row_values
//   Stub   -> Barrier   load_sample              Barrier -> Stub     sampled_enough

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/tables/balance_check.hpp"
#include "learning/tables/sparse_table.hpp"
#include "messages/payload.hpp"

namespace troupe::internal {

/// A batch's distinct keys, listed by Server: a Worker's `batch_keys` in a form that can be sent.
struct key_list {
  payload keys;
  /// Both are empty once the Stub has said that it needs no counts.
  payload occurrences;
  payload fields;
  std::vector<std::uint32_t> ends;

  /// The keys that go to one Server.
  range run_of(std::uint32_t server) const {
    const std::uint32_t first = server == 0 ? 0 : ends.at(server - 1);
    return {first, ends.at(server) - first};
  }
};

/// For each table of a lookup, `dim` floats for each key.
using table_rows = std::vector<payload>;

inline bool are_rows_for(const table_rows& rows, std::size_t keys,
                         std::span<const std::uint32_t> dims) {
  return std::equal(rows.begin(), rows.end(), dims.begin(), dims.end(),
                    [keys](const payload& table, std::size_t dim) {
                      return table.size() == keys * dim * sizeof(float);
                    });
}

/// One Worker's gradients for the keys of one Server.
struct sparse_share {
  std::uint32_t rank = 0;
  payload keys;
  /// Empty unless a table admits keys by their count.
  payload occurrences;
  table_rows gradients;
};

namespace message {

/// Asks for the rows of a batch's keys. Answered with `pulled_rows`, once all of the group's
/// Workers on the node have asked for the round and the Servers have answered.
struct pull {
  std::uint32_t lookup = 0;
  std::uint64_t round = 0;
  key_list keys;
  std::uint64_t version = 0;
  pull_kind kind = pull_kind::training;
};

/// In the order of the pull's keys.
struct pulled_rows {
  std::uint32_t lookup = 0;
  table_rows rows;
  /// Whether later pulls must still have each key's occurrences and field.
  bool needs_counts = true;
};

/// A Worker's gradients, for the keys of its last pull.
struct push_rows {
  std::uint32_t lookup = 0;
  std::uint64_t step = 0;
  table_rows gradients;
};

/// Asks one Server for the rows of a node's keys. Answered with `row_values` once the tables are at
/// `version`. It changes nothing.
struct get_rows {
  std::uint32_t lookup = 0;
  std::uint64_t version = 0;
  pull_kind kind = pull_kind::training;
  /// Each Worker's list, or one that merges them.
  std::vector<payload> key_lists;
  std::uint32_t group = 0;
};

/// In the order of the request's keys, list after list.
struct row_values {
  std::uint32_t lookup = 0;
  table_rows rows;
  std::uint32_t group = 0;
};

/// The shares of a node's Workers in a step, sent even if they hold no key. It has no answer, and a
/// repeat counts once.
struct update_rows {
  std::uint32_t lookup = 0;
  std::uint64_t step = 0;
  std::vector<sparse_share> shares;
  std::uint32_t group = 0;
};

/// One Worker's load on one lookup, for the balance check.
struct load_sample {
  std::uint64_t step = 0;
  sparse_load load;
};

/// The balance check has its verdict, so the Stub sends no more samples.
struct sampled_enough {};

}  // namespace message
}  // namespace troupe::internal
