#pragma once

#include <deque>
#include <functional>
#include <stdexcept>
#include <troupe/communicator.hpp>

namespace ranks {

/// What `rank` puts at `index`, unlike what any other rank, place or `seed` has.
inline std::uint64_t pattern(std::uint64_t seed, int rank, std::size_t index) {
  const std::uint64_t mixed =
      (seed * 4099 + static_cast<std::uint64_t>(rank) + (index << 32U) + 1) *
      0x9E37'79B9'7F4A'7C15U;
  return (mixed ^ (mixed >> 29U)) * 0xBF58'476D'1CE4'E5B9U >> 7U ^ mixed;
}

inline void require(bool holds, const std::string& what) {
  if (!holds)
    throw std::logic_error("wrong result: " + what);
}

template <class Element>
std::string bytes_of(const std::vector<Element>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)};
}

/// Makes calls and compares their buffers with what is expected, either one by one or with several
/// in flight. A difference throws `std::logic_error`.
class trials {
 public:
  trials(troupe::communicator& world, bool asynchronous)
      : world_(world), asynchronous_(asynchronous) {}

  troupe::communicator& world() const { return world_; }
  bool asynchronous() const { return asynchronous_; }

  /// Starts a trial, and returns a seed for it that all ranks share.
  std::uint64_t begin(const std::string& name);

  /// A copy of `values` between guards, which lives until the trial is checked. Some come from the
  /// communicator's allocator: on all ranks, on none, or on every other one.
  template <class Element>
  std::span<Element> buffer(const std::vector<Element>& values) {
    return {static_cast<Element*>(store(bytes_of(values))), values.size()};
  }

  template <class Element>
  void expect(std::span<Element> found, const std::vector<Element>& expected) {
    expect_bytes(std::as_bytes(found), bytes_of(expected), sizeof(Element));
  }

  /// `check` runs once the trial's calls are over, and says whether they did right.
  void expect(std::function<bool()> check);

  void track(troupe::request call) { open_.back().calls.push_back(std::move(call)); }

  /// Waits for all trials, and checks them.
  void finish();

 private:
  struct trial {
    std::string name;
    std::vector<std::shared_ptr<void>> storage;
    std::vector<std::function<void()>> checks;
    /// Last, since the calls must end before their storage does.
    std::vector<troupe::request> calls;
  };

  void* store(const std::string& bytes);
  void expect_bytes(std::span<const std::byte> found, std::string expected, std::size_t width);

  troupe::communicator& world_;
  bool asynchronous_;
  std::uint64_t count_ = 0;
  std::deque<trial> open_;
};

}  // namespace ranks

/// Makes a call of the communicator in the form that `run` is testing.
#define TRIAL_CALL(run, name, ...)                                             \
  ((run).asynchronous() ? (run).track((run).world().name##_async(__VA_ARGS__)) \
                        : static_cast<void>((run).world().name(__VA_ARGS__)))
