#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "config/cluster.hpp"
#include "learning/base/ranges.hpp"
#include "learning/kernels/weight_shape.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/net/partition/partitioned_graph.hpp"

namespace troupe::internal {

/// The part of one parameter that lies in a bucket or a slice.
struct piece {
  std::size_t parameter = 0;
  /// Within the parameter.
  range elements;
  /// Where it begins within the bucket or slice.
  std::size_t offset = 0;
};

/// What the same Workers use of the parameters of neighbouring layers, one after another. Workers
/// fetch and push buckets.
struct bucket {
  /// How many elements it holds.
  std::size_t count = 0;
  /// Indices into `plan::slices`. They cover the bucket, in order.
  range slices;
  /// The ranks that fetch it and push a gradient for it, ascending. Rings and sums go by the
  /// places in this list.
  std::vector<std::uint32_t> contributors;
  /// They cover the bucket, in order.
  std::vector<piece> pieces;
  precision gradient_format = precision::float32;
  /// Set if it is one linear layer's weight and any bias, and Workers push the factors of their
  /// gradient in its place. Its slices are then whole rows of the weight, and the last has the
  /// bias.
  std::optional<weight_shape> factored;
};

/// A run of a bucket that one Server owns. It is never empty.
struct slice {
  std::uint32_t bucket = 0;
  /// Within the bucket.
  range elements;
  std::uint32_t server = 0;
  /// The server group that keeps its global value.
  std::uint32_t master_group = 0;
  std::vector<piece> pieces;
};

/// A run of a parameter that lies in one bucket.
struct holding {
  std::uint32_t bucket = 0;
  /// Within the parameter.
  range elements;
  /// Where it begins within the bucket.
  std::size_t offset = 0;
};

/// The sparse tables that read the same sources on the same Workers, and are frozen alike. They
/// share their keys, and so their messages.
struct lookup {
  /// Indices into `graph::sources`. The lookup's fields are theirs, one after another.
  std::vector<std::size_t> sources;
  /// Indices into `graph::tables`, ascending, and the `dim` of each.
  std::vector<std::size_t> tables;
  std::vector<std::uint32_t> dims;
  /// Whether no gradient is computed or sent.
  bool is_frozen = false;
  /// If only some features are frozen: for each field, whether its keys' gradients are left out.
  std::vector<bool> frozen_fields;
};

/// Which lookup a table is in, and which of that lookup's tables it is.
struct table_place {
  std::uint32_t lookup = 0;
  std::size_t position = 0;
};

struct plan_settings {
  std::uint32_t workers = 1;
  std::uint32_t servers = 1;
  exchange_kind exchange = exchange_kind::allreduce;
  std::uint32_t server_groups = 1;
  /// `cluster.mesh`, still to be read. An empty object if the job has none.
  section mesh;
  precision wire_precision = precision::float32;
  /// The rows of a batch, if the job can push factors in place of gradients.
  std::optional<std::size_t> factor_rows;
};

/// Who computes what. It follows from the job and its shapes alone, never from where actors run,
/// and so the order of all arithmetic does too.
struct plan {
  plan_settings settings;
  /// In forward order.
  std::vector<bucket> buckets;
  /// If it `uses_ring`, slice r of a bucket is its r-th contributor's segment; those past the last
  /// own nothing.
  std::vector<slice> slices;
  std::vector<lookup> lookups;
  /// One for each of `graph::tables`.
  std::vector<table_place> tables;
  /// The mesh and what lies where on it, for nodes to compare. Empty if every Worker holds all.
  std::string partitioning;
  /// For each of `graph::parameters`, the runs that cover it, in order.
  std::vector<std::vector<holding>> holdings;
  partitioned_graph parts;
  /// Whether gradients and values go round the ring, and not straight to and from the Servers.
  bool uses_ring = false;
};

/// For people: what a lookup's field holds, such as `column "city"`.
std::string describe_field(const graph& model, const lookup& tables, std::size_t field);

/// Refuses a mesh or a partitioning that does not suit the Workers or the layers.
plan make_plan(const graph& model, const plan_settings& settings);

}  // namespace troupe::internal
