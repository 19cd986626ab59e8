#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/job.hpp"

namespace troupe::internal {

/// How many keys a load names, and a verdict shows.
inline constexpr std::size_t heavy_keys_sampled = 32;
inline constexpr std::size_t heavy_keys_shown = 8;

struct heavy_key {
  std::uint64_t key = 0;
  /// Index into `plan::lookups`, and one of its fields in which the key occurs.
  std::uint32_t lookup = 0;
  std::uint32_t field = 0;
  std::uint64_t bytes = 0;
};

/// The sparse bytes of a batch, or of a part of one, counted before repeated keys are merged.
struct sparse_load {
  std::vector<std::uint64_t> bytes_by_server;
  std::vector<heavy_key> heaviest;
};

/// Keeps the `count` heaviest, in order.
void keep_heaviest(std::vector<heavy_key>& keys, std::size_t count);

/// Whether no Server has more than `degree` times the mean, or less than the mean over `degree`.
bool is_balanced(std::span<const std::uint64_t> bytes_by_server, double degree);

/// Judges whether a job's first batches load its Servers evenly.
class balance_check {
 public:
  /// Says, for people, what a key is a value of.
  using key_namer = std::function<std::string(const heavy_key&)>;

  /// A batch's load comes in `parts` parts.
  balance_check(balance_spec settings, std::uint32_t servers, std::uint64_t parts, key_namer name);

  const balance_spec& settings() const { return settings_; }

  /// Takes one part of a step's load. Returns the batch's line for the log, if that was its last
  /// part and the batch counts. Batches must become whole in order.
  std::optional<std::string> add(std::uint64_t step, const sparse_load& part);

  /// Whether it has seen enough batches. It then ignores the rest.
  bool has_verdict() const { return counted_ == settings_.batches; }

  /// What is wrong, with the bytes by Server and the heaviest keys. None unless the verdict is bad.
  std::optional<std::string> bad_verdict() const;

 private:
  struct partial_batch {
    std::uint64_t parts = 0;
    std::vector<std::uint64_t> bytes_by_server;
    std::vector<heavy_key> heaviest;
  };

  void count_keys(std::span<const heavy_key> keys);

  balance_spec settings_;
  std::uint64_t parts_;
  key_namer name_;
  std::map<std::uint64_t, partial_batch> partial_;
  std::uint64_t counted_ = 0;
  std::uint64_t unbalanced_ = 0;
  std::vector<std::uint64_t> bytes_by_server_;
  /// A key may repeat. Only the heaviest of each part are reported, so its bytes are a lower bound.
  std::vector<heavy_key> heaviest_;
};

}  // namespace troupe::internal
