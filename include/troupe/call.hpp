#pragma once

// What a communicator's calls take and give.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <troupe/elements.hpp>
#include <type_traits>
#include <vector>

namespace troupe {
namespace internal {

class call_record;

/// Combines `count` elements into as many others.
using erased_reducer = std::function<void(void* into, const void* from, std::size_t count)>;

template <class Container>
concept resizable = requires(Container& elements) {
  elements.resize(0);
  elements.data();
};

/// A call's arguments, without their types.
struct erased_call {
  enum class name : std::uint8_t {
    allreduce,
    reduce,
    reduce_scatter,
    broadcast,
    allgather,
    all_to_all,
    send,
    receive,
    barrier,
    checkpoint,
  };

  template <class Element>
  static erased_call of(name what, std::span<Element> buffer, std::span<const Element> input = {}) {
    static_assert(std::is_trivially_copyable_v<Element>, "elements travel as their bytes");
    static_assert(!std::is_const_v<Element>, "this call writes to its buffer");
    return {what, type_of<Element>(), sizeof(Element), std::as_writable_bytes(buffer),
            std::as_bytes(input)};
  }

  /// For a string or vector whose new size other ranks decide.
  template <class Container>
  static erased_call into(name what, Container& result,
                          std::span<const typename Container::value_type> input = {}) {
    erased_call call = of(what, std::span{result}, input);
    call.resize = [&result](std::size_t count) {
      result.resize(count);
      return std::as_writable_bytes(std::span{result});
    };
    return call;
  }

  name what = name::barrier;
  element_type type = element_type::other;
  std::size_t element_bytes = 1;
  std::span<std::byte> buffer{};
  std::span<const std::byte> input{};
  /// The root, or the other end.
  int rank = 0;
  int tag = 0;
  reduce_op operation = reduce_op::sum;
  erased_reducer reducer{};
  collective_algorithm algorithm = collective_algorithm::by_size;
  std::vector<std::size_t> counts{};
  std::function<std::span<std::byte>(std::size_t)> resize{};
};

}  // namespace internal

/// How elements combine: a `reduce_op`, or a function `void(Element& into, const Element& from)`.
/// The function must be associative and commutative, may run on any thread, and must not use the
/// communicator.
template <class Element>
class reduction {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): either kind is passed as it is.
  reduction(reduce_op operation) : operation_(operation) {
    static_assert(internal::type_of<Element>() != internal::element_type::other,
                  "this type needs a function that combines its elements");
  }

  template <std::invocable<Element&, const Element&> Reducer>
  // NOLINTNEXTLINE(google-explicit-constructor): either kind is passed as it is.
  reduction(Reducer reducer)
      : reducer_([reducer](void* into, const void* from, std::size_t count) mutable {
          for (std::size_t index = 0; index < count; ++index)
            reducer(static_cast<Element*>(into)[index], static_cast<const Element*>(from)[index]);
        }) {
    static_assert(std::is_void_v<std::invoke_result_t<Reducer&, Element&, const Element&>>,
                  "a reducer changes its first argument, and returns nothing");
    static_assert(alignof(Element) <= 64);
  }

 private:
  friend class communicator;

  reduce_op operation_ = reduce_op::sum;
  internal::erased_reducer reducer_;
};

/// A call that is in flight. Its buffers must be left alone until it is over, so destroying or
/// replacing it waits for that. If an exception destroys it, the whole world fails instead.
class [[nodiscard]] request {
 public:
  request() = default;
  explicit request(std::shared_ptr<internal::call_record> record);
  request(request&& other) noexcept = default;
  request& operator=(request&& other) noexcept;
  ~request();

  /// Throws `troupe::error` if the call failed.
  void wait();

  /// Whether `wait` would return, or throw, at once.
  bool done() const;

 private:
  std::shared_ptr<internal::call_record> record_;
  int exceptions_at_start_ = 0;
};

}  // namespace troupe
