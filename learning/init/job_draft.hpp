#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/section.hpp"
#include "learning/init/choice_terms.hpp"

namespace troupe::internal {

struct draft_request {
  /// A file, a folder or a glob.
  std::filesystem::path files;
  /// Columns' names or indices. For a model that reads no labels, the item to retrieve.
  std::vector<std::string> labels;
  /// A value of `model.type`, or empty for the one that suits most tables.
  std::string model;
  /// Keys of `data` that say how the files are written. The job gets them too.
  section data;
  choice_terms terms;
};

struct job_draft {
  /// A job file, whose comments give the reasons.
  std::string text;
  /// What the user should look at before training.
  std::vector<std::string> warnings;
  /// Whether the files are so small that reading all their rows takes a moment.
  bool is_quick_to_check = false;
};

/// Writes a job for files of which nothing else is known. Errors are `bad_input`.
job_draft draft_job(const draft_request& request);

}  // namespace troupe::internal
