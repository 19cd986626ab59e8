#pragma once

// What a user may name as a model: a file, a run's folder, or the folder of one checkpoint, here
// or in S3. Errors are `bad_input` unless a store is away, and each `note` is empty or a line for
// the user on which step it is.

#include <filesystem>
#include <optional>
#include <string>

#include "learning/base/safetensors.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/storage/checkpoint.hpp"

namespace troupe::internal {

struct opened_model {
  safetensors_file file;
  /// The file or the checkpoint that it came from.
  std::filesystem::path path;
  std::string note;
};

/// Any safetensors file. For a folder it is the model of the finished run, or else that of the
/// latest checkpoint, which needs neither the job nor its data. The run may be live.
opened_model open_model(const std::filesystem::path& source);

struct opened_checkpoint {
  checkpoint saved;
  std::string note;
};

/// The verified checkpoint that holds the same model, with its optimizer's state. A file has one
/// only while it lies in the folder of the finished run that wrote it. A live run is refused.
opened_checkpoint open_to_continue(const std::filesystem::path& source);

/// The model that a checkpoint holds. None if it does not say how its data was read.
std::optional<graph> graph_of_checkpoint(const checkpoint& saved);

/// The run's folder that `source` is, or whose model or checkpoint it is. Empty if there is none.
std::filesystem::path run_holding(const std::filesystem::path& source);

}  // namespace troupe::internal
