#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/preprocessor.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/scoring/saved_table.hpp"
#include "learning/storage/model_source.hpp"

namespace troupe::internal {

/// What one of a model's heads gives a row.
struct saved_task {
  /// Whether its results are a probability for each of `classes`.
  bool scores_each_class() const { return outputs.count > 1 && !classes.empty(); }

  /// What one of its results is called: `LABEL.name`, or for a model's only label just `name`.
  std::string column(std::string_view name) const;

  /// Empty for a model's only label.
  std::string label;
  /// The label text of each class, or else its number. Empty if it predicts a number.
  std::vector<std::string> classes;
  /// Its place among the model's outputs.
  range outputs;
};

/// A checked model. Dense parameters are read into memory, and tables stay in the private copy of
/// its file. It never changes, so threads may share it.
struct saved_model : opened_model {
  /// Takes what `open_model` does. Errors are `bad_input`, and name the file. Starts no thread.
  explicit saved_model(const std::filesystem::path& file_or_run);

  /// The first. Only heads that predict labels come in numbers.
  const model_head& head() const { return model->heads.front(); }

  std::shared_ptr<const preprocessor> preprocessing;
  std::shared_ptr<const graph> model;
  /// For each layer, its parameters one after another.
  std::vector<std::vector<float>> values;
  /// One for each of the graph's tables.
  std::vector<saved_table> tables;
  /// One for each of the graph's heads.
  std::vector<saved_task> tasks;
  /// Those of its task, if it has only one.
  std::vector<std::string> classes;
  /// What each of a row's results is called.
  std::vector<std::string> outputs;
};

}  // namespace troupe::internal
