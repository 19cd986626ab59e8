#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

class memory_region;

/// Precedes each pooled buffer. In shared memory, it counts other processes' references too.
struct alignas(64) buffer_header {
  std::atomic<std::uint32_t> references{0};
  /// Set when a call fails, and its caller takes back a buffer that others may still be reading.
  std::atomic<bool> withdrawn{false};
};

static_assert(std::atomic<std::uint32_t>::is_always_lock_free);

/// A counted reference to bytes in a pooled buffer: the one way that tensors travel. It crosses
/// between actors of one process as itself, between processes of one host as a handle into shared
/// memory, and otherwise as raw bytes.
///
/// Whoever holds the only reference to some bytes may write them. Once sent they are immutable,
/// and the pool reuses the buffer only when every reference in every process is gone.
class payload {
 public:
  payload() = default;

  /// Takes over a reference that is already counted in `header`.
  payload(std::shared_ptr<memory_region> region, buffer_header* header, std::span<std::byte> bytes)
      : region_(std::move(region)), header_(header), bytes_(bytes) {}

  /// Memory of a caller's own, which must outlast every reference.
  static payload borrowing(std::span<std::byte> bytes) { return {nullptr, nullptr, bytes}; }

  payload(const payload& other) : payload(other.region_, other.header_, other.bytes_) {
    if (header_ != nullptr)
      header_->references.fetch_add(1, std::memory_order_relaxed);
  }

  payload(payload&& other) noexcept
      : region_(std::move(other.region_)),
        header_(std::exchange(other.header_, nullptr)),
        bytes_(std::exchange(other.bytes_, {})) {}

  payload& operator=(payload other) noexcept {
    swap(other);
    return *this;
  }

  ~payload() {
    if (header_ != nullptr)
      header_->references.fetch_sub(1, std::memory_order_release);
  }

  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  /// Whether no other reference to the buffer exists, in any process.
  bool unique() const {
    return header_ == nullptr || header_->references.load(std::memory_order_acquire) == 1;
  }

  void set_withdrawn(bool withdrawn) const {
    if (header_ != nullptr)
      header_->withdrawn = withdrawn;
  }

  /// Asked after reading: whether what was read may be wrong.
  bool was_withdrawn() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return header_ != nullptr && header_->withdrawn;
  }

  template <class Element>
  std::span<const Element> view() const {
    return {reinterpret_cast<const Element*>(bytes_.data()), bytes_.size() / sizeof(Element)};
  }

  template <class Element>
  std::span<Element> writable() {
    return {reinterpret_cast<Element*>(bytes_.data()), bytes_.size() / sizeof(Element)};
  }

  /// Another reference, to some of the elements.
  template <class Element>
  payload part(range elements) const {
    payload result(*this);
    result.bytes_ =
        bytes_.subspan(elements.first * sizeof(Element), elements.count * sizeof(Element));
    return result;
  }

  /// For links, which turn payloads into handles.
  const memory_region* region() const { return region_.get(); }
  buffer_header* header() const { return header_; }

 private:
  void swap(payload& other) noexcept {
    std::swap(region_, other.region_);
    std::swap(header_, other.header_);
    std::swap(bytes_, other.bytes_);
  }

  std::shared_ptr<memory_region> region_;
  buffer_header* header_ = nullptr;
  std::span<std::byte> bytes_;
};

}  // namespace troupe::internal
