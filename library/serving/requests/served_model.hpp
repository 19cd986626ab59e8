#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "learning/retrieval/recommender.hpp"

namespace troupe::internal {

struct serving_options {
  /// A file, or a run's folder.
  std::filesystem::path model;
  /// What the Open Inference Protocol calls it.
  std::string name = "model";
  /// Each `data.KEY=VALUE`. They say how cells are written, in requests and in the files below.
  std::vector<std::string> settings;
  /// What a two-tower model recommends from. Empty if it is only to score pairs.
  std::filesystem::path items;
  /// As `recommender::exclude` takes them.
  std::vector<std::filesystem::path> excluded;
  std::string excluded_by;
  /// Told what those files hold that is passed over. May be empty.
  note_sink note;
};

/// A model, and all else that its requests need. It never changes, so threads may share it.
class served_model {
 public:
  /// Errors are `bad_input`, and name the file.
  explicit served_model(serving_options options);
  served_model(const served_model&) = delete;
  served_model& operator=(const served_model&) = delete;

  const serving_options& options() const { return options_; }
  const saved_model& saved() const { return saved_; }

  /// Null without items.
  const recommender* retrieval() const { return retrieval_ ? &*retrieval_ : nullptr; }

 private:
  serving_options options_;
  saved_model saved_;
  std::optional<recommender> retrieval_;
};

}  // namespace troupe::internal
