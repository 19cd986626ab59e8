#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace troupe::internal {

/// Tells another process how to map a shared region, if it runs on the same host.
struct region_handle {
  /// Tells running kernels apart.
  std::string boot_id;
  std::uint32_t process = 0;
  std::uint32_t descriptor = 0;
  /// Random, and part of the region's name: process numbers repeat across containers.
  std::uint64_t token = 0;
  std::uint64_t size = 0;
};

/// Mapped memory that buffers are cut from.
///
/// A shared region is a memfd. It has no name in any file system, so nothing is left behind however
/// its processes end, and the size of /dev/shm does not limit it.
class memory_region {
 public:
  static std::shared_ptr<memory_region> make_private(std::size_t size);

  /// Null if the system does not allow it. Pages cost nothing until `reserve`.
  static std::shared_ptr<memory_region> make_shared(std::size_t size);

  /// Maps another process's region. Null if it is on another host or out of our reach.
  static std::shared_ptr<memory_region> open(const region_handle& handle);

  memory_region(const memory_region&) = delete;
  memory_region& operator=(const memory_region&) = delete;
  ~memory_region();

  std::span<std::byte> bytes() const { return bytes_; }

  /// Only of a region that `make_shared` made.
  const region_handle& handle() const { return handle_; }

  /// Backs the bytes with memory now, so that a shortage is an answer and not a later SIGBUS.
  bool reserve(std::size_t offset, std::size_t size) const;

 private:
  memory_region() = default;

  /// Takes over `descriptor`, which is -1 for private memory. Null on failure.
  static std::shared_ptr<memory_region> map(int descriptor, std::size_t size);

  std::span<std::byte> bytes_;
  int descriptor_ = -1;
  region_handle handle_;
};

}  // namespace troupe::internal
