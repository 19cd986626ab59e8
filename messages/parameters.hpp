#pragma once

// How dense values and gradients move. Version v of a parameter is its value after v steps, so step
// s reads version s and makes version s + 1. Where worker groups share Servers, each counts its own
// steps, and its version v is whatever a slice holds once its first v steps are applied.
//
//   Worker -> Stub     fetch, push             Stub   -> Worker   bucket_values
//   Stub   -> Server   get, update, factors    Server -> Stub     slice_values
//   Server -> Server   factors
//
// A *bucket* is the parameters of some neighbouring layers, and a *slice* is the part of a bucket
// that one Server owns. `group` is always a worker group.

#include <cstdint>
#include <vector>

#include "config/precision.hpp"
#include "learning/base/ranges.hpp"
#include "messages/payload.hpp"

namespace troupe::internal::message {

/// Asks for a bucket. Answered with `bucket_values` once the Stub holds that version.
struct fetch {
  std::uint32_t bucket = 0;
  std::uint64_t version = 0;
};

/// Other Workers may be reading the same buffer.
struct bucket_values {
  std::uint32_t bucket = 0;
  std::uint64_t version = 0;
  payload values;
  /// For a factored bucket, in place of `values`: its slices, as their Servers wrote them.
  std::vector<payload> slices;
};

/// A Worker's gradient of a bucket, in `cluster.wire_precision`, or its factors if the bucket is
/// factored. The Stub takes the buffer over.
struct push {
  std::uint32_t bucket = 0;
  std::uint64_t step = 0;
  payload gradient;
  /// No row of the whole batch had weight, so there is nothing for the optimizer to apply.
  bool weightless = false;
};

/// Asks for a slice. Answered with `slice_values` once its version is at least `version`.
struct get {
  std::uint32_t slice = 0;
  std::uint64_t version = 0;
  std::uint32_t group = 0;
};

/// One share of a step's gradient. Answered with `slice_values` of the next version, once all
/// shares are in and applied. A repeat counts once.
struct update {
  std::uint32_t slice = 0;
  std::uint64_t step = 0;
  /// The subtree of the bucket's contributors whose gradients this is the sum of.
  range ranks;
  payload gradient;
  /// As in `push`.
  bool weightless = false;
  std::uint32_t group = 0;
  precision format = precision::float32;
};

/// What one node's Workers have pushed for a factored bucket. It stands for an `update` of each of
/// the bucket's slices, and is answered likewise. All Servers need the same bytes, so the Stub
/// sends them to one on each node, which passes them on to the others there.
struct factors {
  std::uint32_t bucket = 0;
  std::uint64_t step = 0;
  /// The node of the Stub that awaits the values.
  std::uint32_t stub = 0;
  /// The ranks are consecutive. One without rows has an empty payload.
  std::uint32_t first_rank = 0;
  std::vector<payload> by_rank;
  /// As in `push`.
  bool weightless = false;
};

/// A slice's values, to each Stub that waits for them.
struct slice_values {
  std::uint32_t slice = 0;
  std::uint64_t version = 0;
  payload values;
  std::uint32_t group = 0;
};

}  // namespace troupe::internal::message
