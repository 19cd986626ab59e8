#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "learning/data/preprocessor.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/scoring/saved_table.hpp"
#include "learning/storage/model_source.hpp"

namespace troupe::internal {

/// A checked model. Dense parameters are read into memory, and tables stay in the private copy of
/// its file. It never changes, so threads may share it.
struct saved_model : opened_model {
  /// Takes what `open_model` does. Errors are `bad_input`, and name the file. Starts no thread.
  explicit saved_model(const std::filesystem::path& file_or_run);

  /// A model file describes one.
  const model_head& head() const { return model->heads.front(); }

  /// Whether a row's results are a probability for each of `classes`.
  bool scores_each_class() const { return outputs.size() > 1 && !classes.empty(); }

  std::shared_ptr<const preprocessor> preprocessing;
  std::shared_ptr<const graph> model;
  /// For each layer, its parameters one after another.
  std::vector<std::vector<float>> values;
  /// One for each of the graph's tables.
  std::vector<saved_table> tables;
  /// The label text of each class, or else its number. Empty if the model predicts a number.
  std::vector<std::string> classes;
  /// What each of a row's results is called.
  std::vector<std::string> outputs;
};

}  // namespace troupe::internal
