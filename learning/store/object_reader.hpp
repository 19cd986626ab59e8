#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <string>

#include "learning/store/object_store.hpp"

namespace troupe::internal {

/// Reads one version of an object at any offsets, in few requests and bounded memory. Each run of
/// consecutive reads, such as a column of Parquet, gets a window of its own, which doubles as the
/// run goes on. For one thread at a time.
class object_reader {
 public:
  static constexpr std::uint64_t least_window_bytes = std::uint64_t{256} << 10U;
  static constexpr std::uint64_t most_window_bytes = std::uint64_t{8} << 20U;
  static constexpr std::uint64_t most_held_bytes = std::uint64_t{32} << 20U;

  /// `start` is what `store.read` gave of the object's first bytes.
  object_reader(object_store store, std::string key, object_part start);

  /// For a path in S3. It is `bad_input` if there is no such object.
  static object_reader open(const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }

  /// Says that the reads to come run up to about here, so that few bytes beyond are fetched.
  void expect_end(std::uint64_t end) { expected_end_ = end; }

  /// Fills `out` as far as the object goes, and returns how many bytes that were. It is `bad_input`
  /// if the object has been replaced or removed.
  std::size_t read_at(std::uint64_t offset, std::span<std::byte> out);

 private:
  struct window {
    std::uint64_t end() const { return first + bytes.size(); }

    std::uint64_t first = 0;
    std::string bytes;
  };

  const window& window_at(std::uint64_t offset, std::uint64_t wanted);
  object_range plan_window(std::uint64_t offset, std::uint64_t wanted);

  object_store store_;
  std::string key_;
  std::uint64_t size_;
  std::string version_;
  std::uint64_t expected_end_ = 0;
  /// The one that was used last comes first.
  std::list<window> windows_;
};

}  // namespace troupe::internal
