#pragma once

#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "learning/base/random.hpp"
#include "learning/job/prepared_job.hpp"
#include "tests/support/idx_files.hpp"

namespace troupe::internal {

/// A two-layer net on a small synthetic task, whose data is written to `folder`. Each of `settings`
/// is as for `--set`.
inline std::shared_ptr<const prepared_job> small_job(const std::filesystem::path& folder,
                                                     std::vector<std::string> settings = {}) {
  const std::string text = fmt::format(
      R"({{"data": {{"format": "idx", "train": {}, "test": {}}},
           "model": {{"layers": [{{"type": "flatten"}},
                                 {{"name": "hidden", "type": "linear", "units": 40}},
                                 {{"type": "relu"}},
                                 {{"name": "out", "type": "linear", "units": 4}}],
                      "loss": "cross_entropy"}},
           "train": {{"steps": 24, "batch_size": 16,
                      "optimizer": {{"type": "adam", "lr": 0.02}}}}}})",
      write_idx_pair(folder, "train", 98, 5, 5, 4, 1).json(),
      write_idx_pair(folder, "test", 40, 5, 5, 4, 2).json());
  return std::make_shared<prepared_job>(parse_job(text, folder, {{}, std::move(settings)}));
}

/// A label that follows the first of three ids, of which the last is rare, and a number.
inline void write_small_log(const std::filesystem::path& file, std::uint64_t rows,
                            std::uint64_t seed) {
  const random_stream random(seed, "log");
  std::ofstream out(file);
  out << "label,a,b,c,count\n";
  for (std::uint64_t row = 0; row < rows; ++row) {
    const random_stream cells = random.branch(row);
    out << fmt::format("{},{},{},{},{}\n", cells.below(0, 6) % 2, cells.below(0, 6),
                       cells.below(1, 30), cells.below(2, 300), cells.below(3, 10));
  }
}

/// As `small_job`, with as many rows and steps, for a DeepFM whose tables admit and evict.
inline std::shared_ptr<const prepared_job> small_sparse_job(
    const std::filesystem::path& folder, std::vector<std::string> settings = {}) {
  write_small_log(folder / "train.csv", 98, 1);
  write_small_log(folder / "test.csv", 40, 2);
  constexpr std::string_view text = R"({
    "data": {"format": "csv", "train": "train.csv", "test": "test.csv", "label": "label",
             "numeric": ["count"], "numeric_transform": "log1p", "categorical": ["a", "b", "c"]},
    "model": {"layers": [
        {"name": "wide", "type": "sparse_linear", "inputs": ["categorical"], "units": 1,
         "optimizer": {"type": "ftrl", "lr": 0.5}, "admit": {"probability": 0.7},
         "evict": {"idle_steps": 5}},
        {"name": "embed", "type": "embedding", "inputs": ["categorical"], "dim": 3,
         "admit": {"count": 2}, "evict": {"memory": "20k"}},
        {"name": "pairs", "type": "fm"},
        {"type": "concat", "inputs": ["embed", "numeric"]},
        {"name": "deep", "type": "linear", "units": 1},
        {"type": "add", "inputs": ["wide", "pairs", "deep"]}],
      "loss": "binary_cross_entropy"},
    "train": {"steps": 24, "batch_size": 16, "optimizer": {"type": "adam", "lr": 0.02}}})";
  return std::make_shared<prepared_job>(parse_job(text, folder, {{}, std::move(settings)}));
}

using job_maker = decltype(small_job);

}  // namespace troupe::internal
