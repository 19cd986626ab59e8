#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/safetensors.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

struct named_weights {
  std::filesystem::path path;
  safetensors_file file;
};

/// The values that a model starts from: those in `train.init_from` where a name matches, with
/// later files winning, and seeded ones for the rest. Any number of threads may read at once.
class starting_values {
 public:
  /// Refuses a matching tensor of the wrong shape or type, or with a value that is not finite,
  /// and a table whose keys do not ascend.
  starting_values(std::vector<parameter> parameters, std::uint64_t seed,
                  std::vector<named_weights> files, std::span<const table_spec> tables = {});

  void read(std::size_t parameter, std::size_t first, std::span<float> out) const;

  /// These shards of a table, with the rows of the last file that has it. Empty if none has.
  sparse_table start_table(table_settings settings, range shards) const;

  /// Whether any file has the graph's table of this number.
  bool has_table(std::size_t table) const { return tables_.at(table).file.has_value(); }

  /// Whether a layer's table, or any of its parameters, comes from the file with this number.
  bool takes_from(std::size_t file, const graph_layer& node) const;

  /// Refuses a file of which no tensor has a name of the model's.
  void require_matches() const;

  /// Lines for the user on what was and was not matched. None if there are no files.
  std::vector<std::string> report() const;

  /// A hash of the values taken from files, whatever their paths; 0 if there are no files.
  std::uint64_t fingerprint() const;

 private:
  void take_from(std::size_t number);

  /// Where the values of a parameter or table come from.
  struct origin {
    /// Index into `files_`, or none for seeded values.
    std::optional<std::size_t> file;
    /// A hash of the values in that file.
    std::uint64_t hash = 0;
  };

  struct table_origin : origin {
    std::string name;
    std::uint32_t dim = 0;
  };

  std::vector<parameter> parameters_;
  std::uint64_t seed_;
  std::vector<named_weights> files_;
  /// One for each parameter.
  std::vector<origin> origins_;
  std::vector<table_origin> tables_;
};

}  // namespace troupe::internal
