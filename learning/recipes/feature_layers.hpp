#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/recipes/layer_list.hpp"

namespace troupe::internal {

/// Adds the layers that read the data. All embeddings are in the table `embedding`, but those of a
/// feature with another `dim`, which are in `embedding.FEATURE`.
class feature_layers {
 public:
  /// `table_optimizer` is JSON, and is written into the layers only if it is not `train_optimizer`.
  /// All that it refers to must outlive it.
  feature_layers(std::span<const source> sources, recipe_options& options, layer_list& layers,
                 std::string_view train_optimizer, std::string_view table_optimizer);

  /// `categorical`, or the keys of LIBSVM or libffm. Null if the data has none.
  const source* keys() const { return keys_; }

  /// `numeric`, or an image. Null likewise.
  const source* numbers() const { return numbers_; }

  const std::vector<const source*>& sequences() const { return sequences_; }

  /// The source that is this feature alone, whatever the name's case. Null if there is none.
  const source* feature(std::string_view name) const;

  /// How many vectors `vectors` gives.
  std::size_t vector_count() const;

  /// The values in an embedding of a feature of keys.
  std::int64_t dim_of(const source& keyed);

  /// The name of `numbers()`, or of a layer that flattens it.
  std::string flat_numbers();

  /// Two linear maps of the numbers to `dim` values. Their dot product weighs each pair of numbers,
  /// which a model without keys has in place of pairs of embeddings.
  layer_names number_factors();

  /// One flat vector for a feature of keys. A sequence's is the mean.
  std::string embed(const source& keyed);

  /// Adds a layer that reads embeddings: those of `keyed`, which comes before its other inputs.
  std::string read_table(const std::string& name, std::string_view type, const source& keyed,
                         layer_names other_inputs, const recipe_json& keys);

  /// What `row` joins: the embeddings of `keys()`, then the numbers. Neither function may follow
  /// another reader of embeddings, since their layer is the one that says how the tables learn.
  layer_names all_but_sequences();

  /// A flat row of all the features.
  std::string row();

  /// A layer that gives [vectors, dim]: a vector for each feature of keys, projected to `dim` if it
  /// has another width, and then `others`.
  std::string vectors(const layer_names& others);

  /// The terms of a linear model of all the features, with one bias among them. `suffix` ends
  /// their names.
  layer_names linear_terms(const std::string& suffix, std::int64_t outputs);

 private:
  std::string embed_keys();
  const source& field_named(const std::string& name) const;
  std::string projected(const source& keyed);
  bool has_other_dims();
  recipe_json optimizer_keys();

  recipe_options* options_;
  layer_list* layers_;
  std::string train_optimizer_;
  std::string table_optimizer_;
  const source* keys_ = nullptr;
  const source* numbers_ = nullptr;
  std::vector<const source*> sequences_;
  /// By folded name.
  std::map<std::string, const source*> features_;

  std::string main_table_;
  /// The tables whose first reader has been added, which says how they are trained.
  std::set<std::string> begun_tables_;
  /// Layers that have been added, for all who ask again.
  std::map<const source*, std::string> readers_;
  /// Whether one layer reads all of `keys()`, and so names the tables of other widths itself.
  bool reads_keys_whole_ = false;
};

}  // namespace troupe::internal
