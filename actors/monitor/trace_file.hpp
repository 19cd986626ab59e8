#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "learning/base/file_io.hpp"
#include "messages/telemetry.hpp"

namespace troupe::internal {

/// Changes nothing. Throws `bad_input` if `file` cannot be written, or holds something else than a
/// trace.
void check_trace(const std::filesystem::path& file);

/// Starts `file` as an empty trace, after the same check.
void begin_trace(const std::filesystem::path& file);

/// Adds to a trace in Chrome's JSON array format, which is whole after every call. Trouble with it
/// is a warning, and ends only the trace.
class trace_file {
 public:
  /// Perfetto needs several times a file's size in memory.
  static constexpr std::uint64_t most_bytes = std::uint64_t{256} << 20U;

  trace_file(std::filesystem::path file, std::vector<std::string> node_names,
             std::uint64_t limit = most_bytes)
      : path_(std::move(file)), node_names_(std::move(node_names)), limit_(limit) {}

  /// Returns whether it takes more. Only a joiner needs a `name`.
  bool add(node_index node, const std::vector<trace_span>& spans, const std::string& name = {});

 private:
  void open();
  std::uint32_t thread_for(node_index node, const std::string& node_name, const trace_span& span,
                           std::string& events);
  void write(const std::string& events);

  const std::filesystem::path path_;
  const std::vector<std::string> node_names_;
  const std::uint64_t limit_;
  file_descriptor file_;
  /// Where the closing bracket's line begins.
  std::uint64_t end_ = 0;
  bool ended_ = false;
  std::set<node_index> named_nodes_;
  std::set<std::pair<node_index, std::uint32_t>> named_threads_;
};

}  // namespace troupe::internal
