#include "learning/tables/distinct_keys.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "config/error.hpp"
#include "learning/tables/key_routes.hpp"

namespace troupe::internal {
namespace {

/// No number has the top bit.
constexpr std::uint32_t vacant_place = 0xFFFF'FFFF;

std::uint64_t key_in(std::uint64_t key) {
  return key;
}

std::uint64_t key_in(const key_entry& entry) {
  return entry.key;
}

/// What a place holds, or `next` if it is vacant. Of `std::min`, GCC would make a branch.
std::uint32_t number_at(std::uint32_t held, std::uint32_t next) {
  return held ^ (static_cast<std::uint32_t>(static_cast<std::int32_t>(held) >> 31) & ~next);
}

/// Each collision costs a mispredicted branch, so the table starts at most a fifth full.
std::size_t places_for(std::size_t keys) {
  return std::bit_ceil(5 * keys + 2);
}

/// Fibonacci hashing, for a table of 2 ^ (64 - `shift`) places.
std::size_t first_place(std::uint64_t key, int shift) {
  return (key * 0x9E3779B97F4A7C15) >> shift;
}

/// Keys in a row often have one Server, and each would wait for the last to have moved its cursor.
/// So they are cut into lanes, which have their own cursors and take turns.
constexpr std::size_t lanes = 4;

/// Calls `visit(number, cursor)` for each key, in rising order within a lane.
template <class Visit>
void visit_by_lanes(std::span<const std::uint32_t> servers, std::uint32_t* cursors, Visit visit) {
  const std::size_t length = servers.size() / lanes;
  for (std::size_t turn = 0; turn < length; ++turn) {
    std::array<std::size_t, lanes> theirs;
    for (std::size_t lane = 0; lane < lanes; ++lane)
      theirs[lane] = servers[lane * length + turn];
    for (std::size_t lane = 0; lane < lanes; ++lane)
      visit(lane * length + turn, cursors[theirs[lane] * lanes + lane]);
  }
  for (std::size_t number = lanes * length; number < servers.size(); ++number)
    visit(number, cursors[servers[number] * lanes + lanes - 1]);
}

}  // namespace

void key_numbering::reset(std::size_t expected) {
  places_.assign(places_for(expected), vacant_place);
  count_ = 0;
}

void key_numbering::make_room(std::size_t more) {
  const std::size_t most = count_ + more;
  if (keys_.size() < most)
    keys_.resize(most);
  if (places_.size() >= 2 * most)
    return;
  places_.assign(places_for(most), vacant_place);
  const std::size_t mask = places_.size() - 1;
  for (std::uint32_t number = 0; number < count_; ++number) {
    std::size_t place = first_place(keys_[number], std::countl_zero(mask));
    while (places_[place] != vacant_place)
      place = (place + 1) & mask;
    places_[place] = number;
  }
}

template <class Element>
void key_numbering::number_each(std::span<const Element> elements, std::uint32_t* numbers) {
  constexpr std::size_t most_keys = std::size_t{1} << 31U;
  if (count_ + elements.size() > most_keys)
    throw failure("a batch holds {} keys, and the limit is {}; lower train.batch_size",
                  count_ + elements.size(), most_keys);
  // Room is made for a block at a time, so that the table's size follows the distinct keys.
  constexpr std::size_t block = 512;
  for (std::size_t first = 0; first < elements.size(); first += block) {
    const auto some = elements.subspan(first, std::min(block, elements.size() - first));
    make_room(some.size());
    std::uint32_t* const places = places_.data();
    std::uint64_t* const keys = keys_.data();
    const std::size_t mask = places_.size() - 1;
    const int shift = std::countl_zero(mask);
    std::uint32_t count = count_;
    for (const Element& element : some) {
      // No predictor can tell whether a key is new. So each is entered as the next number's, where
      // a vacant place then finds it, and only a collision takes a branch.
      const std::uint64_t key = keys[count] = key_in(element);
      std::size_t place = first_place(key, shift);
      while (keys[number_at(places[place], count)] != key)
        [[unlikely]] place = (place + 1) & mask;
      const std::uint32_t held = places[place];
      *numbers++ = places[place] = number_at(held, count);
      count += held >> 31U;
    }
    count_ = count;
  }
}

std::uint32_t key_numbering::number_of(std::uint64_t key) {
  std::uint32_t number = 0;
  number_more({&key, 1}, {&number, 1});
  return number;
}

void key_numbering::number_more(std::span<const std::uint64_t> keys,
                                std::span<std::uint32_t> numbers) {
  number_each(keys, numbers.data());
}

void key_numbering::number_more(std::span<const key_entry> entries,
                                std::span<std::uint32_t> numbers) {
  number_each(entries, numbers.data());
}

void key_numbering::number_all(std::span<const key_entry> entries,
                               std::vector<std::uint32_t>& numbers) {
  reset(std::min<std::size_t>(count_, entries.size()));
  numbers.resize(entries.size());
  number_more(entries, numbers);
}

struct batch_keys::scratch {
  key_numbering numbering;
  /// For each number, its Server and its place in `keys_`.
  std::vector<std::uint32_t> servers;
  std::vector<std::uint32_t> places;
  /// For each Server and lane.
  std::vector<std::uint32_t> cursors;
};

void batch_keys::index(std::span<const key_entry> entries) {
  // Workers that take turns on a thread then find it in the cache.
  thread_local scratch work;
  entries_ = entries;
  slots_.resize(entries.size());
  work.numbering.reset(std::min(keys_.size(), entries.size()));
  work.numbering.number_more(entries, slots_);
  group_by_server(work);
  const std::uint32_t* const places = work.places.data();
#pragma GCC unroll 8
  for (std::uint32_t& slot : slots_)
    slot = places[slot];
}

void batch_keys::count(std::span<std::uint32_t> occurrences,
                       std::span<std::uint32_t> fields) const {
  std::ranges::fill(occurrences, 0);
  for (std::size_t entry = 0; entry < entries_.size(); ++entry) {
    const std::uint32_t slot = slots_[entry];
    ++occurrences[slot];
    fields[slot] = entries_[entry].field;
  }
}

void batch_keys::group_by_server(scratch& work) {
  const std::span<const std::uint64_t> numbered = work.numbering.keys();
  const auto servers = static_cast<std::uint32_t>(ends_.size());
  work.servers.resize(numbered.size());
  work.places.resize(numbered.size());
  keys_.resize(numbered.size());
  route_to_servers(numbered, servers, work.servers.data());
  work.cursors.assign(servers * lanes, 0);
  std::uint32_t* const cursors = work.cursors.data();
  visit_by_lanes(work.servers, cursors,
                 [](std::size_t /*number*/, std::uint32_t& count) { ++count; });
  // Each run fills from its end.
  std::uint32_t end = 0;
  for (std::size_t server = 0; server < servers; ++server) {
    for (std::size_t lane = lanes; lane-- > 0;) {
      end += cursors[server * lanes + lane];
      cursors[server * lanes + lane] = end;
    }
    ends_[server] = end;
  }
  const auto place_key = [numbered, places = work.places.data(), keys = keys_.data()](
                             std::size_t number, std::uint32_t& cursor) {
    const std::uint32_t place = --cursor;
    places[number] = place;
    keys[place] = numbered[number];
  };
  visit_by_lanes(work.servers, cursors, place_key);
}

}  // namespace troupe::internal
