#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// A feature's folded name, and what it gives. One column may give both a number and a key.
using feature_id = std::pair<std::string, source_kind>;

feature_id id_of(const source& offered, const source_part& part);

/// One of two models, of which the later continues the earlier, as seen against the other.
struct model_side {
  const graph* model = nullptr;
  /// The features that only this one reads, and their names as the job spells them.
  std::map<feature_id, std::string> own_features;
  /// By the name of each of the job's layers: its type and options as JSON.
  std::map<std::string, std::string> settings;
  /// For each layer with tensors or a table that both models have: its name in the earlier.
  std::map<std::string, std::string> kept_layers;
  /// Likewise by table, or none if the other model lacks it.
  std::vector<std::optional<std::string>> kept_tables;
};

struct model_pair {
  model_side earlier;
  model_side later;
};

/// Whether their layers read the same features through the same sources, in the same order.
bool read_the_same_features(const graph& earlier, const graph& later);

/// Pairs layers by name or, if the later job gives none, by order. Both graphs must outlive the
/// result. Refuses a layer with tensors or a table that has no equal in the other model, unless it
/// reads only features that the other lacks.
model_pair pair_models(const graph& earlier, const graph& later);

/// The folded names of the features whose keys the readers of a table look up.
std::set<std::string> key_owners_of(const graph& model, std::size_t table);

}  // namespace troupe::internal
