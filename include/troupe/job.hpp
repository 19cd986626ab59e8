#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <troupe/error.hpp>
#include <troupe/telemetry.hpp>
#include <type_traits>
#include <vector>

namespace troupe {

/// Later releases may add members to these two.
struct run_options {
  /// The one node to run, as for `troupe run --node`. If empty, all of them.
  std::string node = {};
  /// Starts over, whatever the folder holds. Refused with `node`.
  bool fresh = false;
  /// A request makes the whole job save a checkpoint and stop.
  std::stop_token stop = {};
  /// Called on the thread of `run` about once a second, and once more when the job is over. The job
  /// does not wait for it. If it throws, so does `run`, and the job is left as if it were killed.
  std::function<void(const telemetry_snapshot&)> on_telemetry = {};
};

/// What `summary.json` says.
struct job_summary {
  /// Otherwise it was stopped, and goes on when it is run again.
  bool finished = false;
  std::uint64_t steps = 0;
  std::uint64_t samples = 0;
  double train_seconds = 0;
  std::uint64_t recoveries = 0;
  std::uint64_t skipped_rows = 0;
  /// Under early stopping, the step of the model that was kept.
  std::optional<std::uint64_t> best_step;
  /// `rows` and each metric, such as `accuracy`. Empty without that set.
  std::map<std::string, double> validation;
  std::map<std::string, double> test;
};

/// What a job file holds, to be changed and run by a program. Its members throw `troupe::error`.
/// Syntax is checked at once, and keys and values by `run`.
class job {
 public:
  /// Without any key.
  job() = default;

  static job load(const std::filesystem::path& file);

  /// Relative paths in `text` start from `folder`, or else from the working directory.
  static job parse(std::string_view text, const std::filesystem::path& folder = {});

  /// As `--set key=value`: the value is JSON or else a string, and `null` removes the key.
  job& set(std::string_view key, std::string_view value);

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  job& set(std::string_view key, Number value) {
    if constexpr (std::is_same_v<Number, bool>) {
      return set(key, value ? "true" : "false");
    } else {
      std::array<char, 64> digits{};
      const char* const end = std::to_chars(digits.begin(), digits.end(), value).ptr;
      return set(key, std::string_view(digits.data(), end));
    }
  }

  /// Appends a JSON object to `model.layers`.
  job& add_layer(std::string_view object);

  /// Trains on threads of this process, and blocks until the job is over. It leaves in `out` what
  /// `troupe run` does, and likewise resumes, or returns at once if the job is finished.
  job_summary run(const std::filesystem::path& out, const run_options& options = {}) const;

 private:
  std::string text_ = "{}";
  std::filesystem::path folder_;
  /// Each is `dotted.key=VALUE`.
  std::vector<std::string> settings_;
};

}  // namespace troupe
