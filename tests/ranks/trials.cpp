#include "tests/ranks/trials.hpp"

#include <algorithm>

namespace ranks {

std::uint64_t trials::begin(const std::string& name) {
  constexpr std::size_t most_in_flight = 7;
  if (!asynchronous_ || open_.size() == most_in_flight)
    finish();
  open_.push_back({name + (asynchronous_ ? ", in flight," : "") + " on rank " +
                   std::to_string(world_.rank()) + " of " + std::to_string(world_.size())});
  return ++count_;
}

void* trials::store(const std::string& bytes) {
  const std::string guard(24, '#');
  const std::string guarded = guard + bytes + guard;
  const std::uint64_t turn = pattern(count_, 0, 0) % 3;
  char* start = nullptr;
  const auto keep = [&](auto copy) {
    start = copy->data();
    open_.back().storage.push_back(std::move(copy));
  };
  if (turn == 0 || (turn == 1 && world_.rank() % 2 == 0))
    keep(std::make_shared<troupe::shared_vector<char>>(guarded.size(), world_.allocator<char>()));
  else
    keep(std::make_shared<std::vector<char>>(guarded.size()));
  std::copy(guarded.begin(), guarded.end(), start);
  open_.back().checks.emplace_back([=, name = open_.back().name, size = bytes.size()] {
    require(std::string_view(start, guard.size()) == guard &&
                std::string_view(start + guard.size() + size, guard.size()) == guard,
            name + " wrote outside its buffer");
  });
  return start + guard.size();
}

void trials::expect_bytes(std::span<const std::byte> found, std::string expected,
                          std::size_t width) {
  open_.back().checks.emplace_back([=, name = open_.back().name, wanted = std::move(expected)] {
    const std::string_view text(reinterpret_cast<const char*>(found.data()), found.size());
    if (text == wanted)
      return;
    const auto differs = std::mismatch(text.begin(), text.end(), wanted.begin(), wanted.end());
    require(false,
            name + " at element " +
                std::to_string(static_cast<std::size_t>(differs.first - text.begin()) / width));
  });
}

void trials::expect(std::function<bool()> check) {
  open_.back().checks.emplace_back(
      [name = open_.back().name, holds = std::move(check)] { require(holds(), name); });
}

void trials::finish() {
  // Ranks may wait for their calls in any order.
  while (!open_.empty()) {
    const bool oldest = world_.rank() % 2 == 0;
    trial& next = oldest ? open_.front() : open_.back();
    for (troupe::request& call : next.calls) {
      call.wait();
      require(call.done(), next.name + " is not done after its wait");
    }
    for (const auto& check : next.checks)
      check();
    oldest ? open_.pop_front() : open_.pop_back();
  }
}

}  // namespace ranks
