#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace troupe::internal {

struct test_result {
  std::uint64_t rows = 0;
  double loss = 0;
  double accuracy = 0;
};

/// The content of `summary.json`.
struct run_summary {
  /// `finished`, `stopped` or `failed`.
  std::string status;
  /// The steps that a checkpoint holds, and the rows and time that they took.
  std::uint64_t steps = 0;
  std::uint64_t samples = 0;
  double train_seconds = 0;
  std::uint64_t recoveries = 0;
  std::optional<test_result> test;
  /// Why it failed.
  std::string error;

  double samples_per_second() const {
    return train_seconds > 0 ? static_cast<double>(samples) / train_seconds : 0;
  }
};

std::string to_json(const run_summary& summary);

/// None if the folder has no summary that can be read.
std::optional<run_summary> read_summary(const std::filesystem::path& run);

}  // namespace troupe::internal
