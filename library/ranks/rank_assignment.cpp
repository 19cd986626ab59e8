#include "library/ranks/rank_assignment.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "config/names.hpp"
#include "library/ranks/program_identity.hpp"

namespace troupe::internal {
namespace {

std::optional<std::uint32_t> take_number(job_identity& claim, const std::string& key) {
  const auto entry = claim.extract(key);
  std::uint32_t number = 0;
  if (entry && !absl::SimpleAtoi(entry.mapped(), &number))
    throw failure("its {} is no number", key);
  return entry ? std::optional{number} : std::nullopt;
}

std::string take_text(job_identity& claim, const std::string& key) {
  const auto entry = claim.extract(key);
  return entry ? entry.mapped() : "";
}

template <class Name>
std::string list_some(const std::vector<Name>& names) {
  constexpr std::size_t most_named = 16;
  const std::size_t named = std::min(names.size(), most_named);
  return fmt::format("{}{}", fmt::join(std::span{names}.first(named), ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

}  // namespace

job_identity claim_of(const communicator_options& options, const std::string& host) {
  job_identity claim{
      {"task", options.task_id},
      {"host", host},
      {"program", program_identity(options)},
      {"rabit_reduce_ring_mincount",
       options.ring_above_count ? std::to_string(*options.ring_above_count) : "the default"},
      {"rabit_tree_reduce_minsize", std::to_string(options.chunk_bytes)},
      {"rabit_reduce_buffer", std::to_string(options.bytes_in_flight)}};
  if (options.rank)
    claim["rank"] = std::to_string(*options.rank);
  if (options.size)
    claim["size"] = std::to_string(*options.size);
  return claim;
}

std::string name_ranks(const std::vector<std::uint32_t>& ranks) {
  return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", list_some(ranks));
}

seating::holder seating::read_claim(const job_identity& claim) const {
  job_identity rest = claim;
  if (const auto size = take_number(rest, "size"); size && *size != holders_.size())
    throw failure(
        "its world size (rabit_world_size, or the launcher's) is {}, but the Tracker's is {}",
        *size, holders_.size());
  holder comer{take_text(rest, "task"), take_text(rest, "host"), take_number(rest, "rank"),
               take_text(rest, "program")};
  if (comer.rank && *comer.rank >= holders_.size())
    throw failure("rank {} is one too many for a world of {}", *comer.rank, holders_.size());
  comer.tuning = std::move(rest);
  return comer;
}

std::optional<node_index> seating::find_seat(
    const std::function<bool(const holder&)>& matches) const {
  for (node_index seat = 1; seat <= holders_.size(); ++seat) {
    if (holder_at(seat) && matches(*holder_at(seat)))
      return seat;
  }
  return std::nullopt;
}

node_index seating::choose_seat(const holder& comer,
                                const std::function<bool(node_index)>& is_linked) const {
  const auto by_task = find_seat(
      [&](const holder& known) { return !known.task.empty() && known.task == comer.task; });
  const auto by_rank =
      find_seat([&](const holder& known) { return known.rank && known.rank == comer.rank; });
  if (by_task && comer.rank && holder_at(*by_task)->rank && by_task != by_rank)
    throw failure("task id \"{}\" is repeated: it comes as rank {}, but belongs to rank {}",
                  excerpt(comer.task), *comer.rank, *holder_at(*by_task)->rank);
  if (by_rank || by_task)
    return by_rank ? *by_rank : *by_task;
  const auto empty = std::find(holders_.begin(), holders_.end(), std::nullopt);
  if (empty != holders_.end())
    return static_cast<node_index>(empty - holders_.begin()) + 1;
  for (node_index seat = 1; !assigned_ && seat <= holders_.size(); ++seat) {
    if (!is_linked(seat))
      return seat;
  }
  throw failure("{} is one rank too many: all {} are taken, and only a known task id regains one",
                comer.task.empty() ? "a process with no task id"
                                   : fmt::format("task id \"{}\"", excerpt(comer.task)),
                holders_.size());
}

node_index seating::seat(const job_identity& claim,
                         const std::function<bool(node_index)>& is_linked) {
  const std::lock_guard lock(mutex_);
  holder comer = read_claim(claim);
  for (node_index other = 1; other <= holders_.size(); ++other) {
    if (!is_linked(other))
      continue;
    if (holder_at(other)->tuning == comer.tuning)
      break;
    throw failure("all ranks need the same settings: {}",
                  describe_difference(comer.tuning, "on the new rank", holder_at(other)->tuning,
                                      "on those that have joined"));
  }
  const node_index chosen = choose_seat(comer, is_linked);
  if (assigned_)
    comer.rank = holder_at(chosen)->rank;
  if (!is_linked(chosen))
    holder_at(chosen) = std::move(comer);
  return chosen;
}

std::string seating::contest_for(node_index seat) const {
  const std::lock_guard lock(mutex_);
  const holder& present = *holder_at(seat);
  if (present.task.empty())
    return fmt::format("rank {} is repeated: a live process on {} has it", *present.rank,
                       excerpt(present.host));
  return fmt::format(
      "task id \"{}\"{} is repeated: a live process on {} has it", excerpt(present.task),
      present.rank ? fmt::format(" or its rank, {},", *present.rank) : "", excerpt(present.host));
}

std::vector<std::uint32_t> seating::free_ranks() const {
  std::vector<std::uint32_t> ranks(holders_.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const auto& known : holders_) {
    if (known && known->rank)
      std::erase(ranks, *known->rank);
  }
  return ranks;
}

std::vector<node_index> seating::assign_ranks() {
  const std::lock_guard lock(mutex_);
  std::vector<node_index> order(holders_.size());
  std::iota(order.begin(), order.end(), 1);
  // Numbers within the names count as numbers, so task 10 comes after task 9.
  std::stable_sort(order.begin(), order.end(), [this](node_index left, node_index right) {
    const holder& one = *holder_at(left);
    const holder& other = *holder_at(right);
    const int by_host = ::strverscmp(one.host.c_str(), other.host.c_str());
    return (by_host != 0 ? by_host : ::strverscmp(one.task.c_str(), other.task.c_str())) < 0;
  });
  const std::vector<std::uint32_t> free = free_ranks();
  auto next = free.begin();
  std::vector<node_index> seats(holders_.size());
  for (const node_index seat : order) {
    std::optional<std::uint32_t>& rank = holder_at(seat)->rank;
    if (!rank)
      rank = *next++;
    seats[*rank] = seat;
  }
  assigned_ = true;
  return seats;
}

std::string seating::program_at(node_index seat) const {
  const std::lock_guard lock(mutex_);
  return holder_at(seat)->program;
}

std::string seating::name_of(const std::vector<node_index>& seats) const {
  const std::lock_guard lock(mutex_);
  if (find_seat([](const holder& known) { return !known.rank; })) {
    std::vector<std::string> tasks;
    for (node_index seat = 1; seat <= holders_.size(); ++seat) {
      if (holder_at(seat) && std::ranges::count(seats, seat) == 0)
        tasks.push_back(fmt::format("\"{}\"", excerpt(holder_at(seat)->task)));
    }
    return fmt::format("{} of {} ranks (those here have the task ids {})", seats.size(),
                       holders_.size(), list_some(tasks));
  }
  // Empty seats are only ever named all together.
  std::vector<std::uint32_t> ranks = free_ranks();
  for (const node_index seat : seats) {
    if (holder_at(seat))
      ranks.push_back(*holder_at(seat)->rank);
  }
  std::ranges::sort(ranks);
  std::string name = name_ranks(ranks);
  if (ranks.size() == 1 && seats.size() == 1 && holder_at(seats.front())) {
    const std::string& task = holder_at(seats.front())->task;
    if (!task.empty() && task != std::to_string(ranks.front()))
      name += fmt::format(" (task id \"{}\")", excerpt(task));
  }
  return name;
}

}  // namespace troupe::internal
