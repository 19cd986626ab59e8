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

/// In a claim, it comes before each key of `communicator_options::given_names`.
constexpr std::string_view given_name_prefix = "name of ";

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

given_names take_names(job_identity& claim) {
  given_names names;
  std::erase_if(claim, [&](const auto& entry) {
    return entry.first.starts_with(given_name_prefix) &&
           names.emplace(entry.first.substr(given_name_prefix.size()), entry.second).second;
  });
  return names;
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
      {setting::ring_above_count,
       options.ring_above_count ? std::to_string(*options.ring_above_count) : "the default"},
      {setting::chunk_bytes, std::to_string(options.chunk_bytes)},
      {setting::bytes_in_flight, std::to_string(options.bytes_in_flight)}};
  if (options.rank)
    claim["rank"] = std::to_string(*options.rank);
  if (options.size)
    claim["size"] = std::to_string(*options.size);
  for (const auto& [own_name, given] : options.given_names)
    claim[fmt::format("{}{}", given_name_prefix, own_name)] = given;
  return claim;
}

std::string name_ranks(const std::vector<std::uint32_t>& ranks) {
  return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", list_some(ranks));
}

rank_assignment::process rank_assignment::read_claim(const job_identity& claim) const {
  job_identity rest = claim;
  given_names names = take_names(rest);
  if (const auto size = take_number(rest, "size"); size && *size != processes_.size())
    throw failure("its world size ({}) is {}, but the Tracker's is {}",
                  name_as_given(names, setting::world_size), *size, processes_.size());
  process joining{take_text(rest, "task"), take_text(rest, "host"), take_number(rest, "rank"),
                  take_text(rest, "program"), std::move(names)};
  if (joining.rank && *joining.rank >= processes_.size())
    throw failure("rank {} is one too many for a world of {}", *joining.rank, processes_.size());
  joining.tuning = std::move(rest);
  return joining;
}

void rank_assignment::require_same_tuning(const process& joining, const process& linked) {
  if (joining.tuning == linked.tuning)
    return;
  // A setting that only one of the two was given goes by the name that it had there.
  given_names names = joining.names;
  names.insert(linked.names.begin(), linked.names.end());
  const auto as_given = [&](const job_identity& tuning) {
    job_identity renamed;
    for (const auto& [own_name, value] : tuning)
      renamed[name_as_given(names, own_name)] = value;
    return renamed;
  };
  throw failure("all ranks need the same settings: {}",
                describe_difference(as_given(joining.tuning), "on the new rank",
                                    as_given(linked.tuning), "on those that have joined"));
}

std::optional<node_index> rank_assignment::find_node(
    const std::function<bool(const process&)>& matches) const {
  for (node_index node = 1; node <= processes_.size(); ++node) {
    if (process_at(node) && matches(*process_at(node)))
      return node;
  }
  return std::nullopt;
}

node_index rank_assignment::choose_node(const process& joining,
                                        const std::function<bool(node_index)>& is_linked) const {
  const auto by_task = find_node(
      [&](const process& known) { return !known.task.empty() && known.task == joining.task; });
  const auto by_rank =
      find_node([&](const process& known) { return known.rank && known.rank == joining.rank; });
  if (by_task && joining.rank && process_at(*by_task)->rank && by_task != by_rank)
    throw failure("task id \"{}\" is repeated: it comes as rank {}, but belongs to rank {}",
                  excerpt(joining.task), *joining.rank, *process_at(*by_task)->rank);
  if (by_rank || by_task)
    return by_rank ? *by_rank : *by_task;
  const auto empty = std::find(processes_.begin(), processes_.end(), std::nullopt);
  if (empty != processes_.end())
    return static_cast<node_index>(empty - processes_.begin()) + 1;
  for (node_index node = 1; !assigned_ && node <= processes_.size(); ++node) {
    if (!is_linked(node))
      return node;
  }
  throw failure("{} is one rank too many: all {} are taken, and only a known task id regains one",
                joining.task.empty() ? "a process with no task id"
                                     : fmt::format("task id \"{}\"", excerpt(joining.task)),
                processes_.size());
}

node_index rank_assignment::assign(const job_identity& claim,
                                   const std::function<bool(node_index)>& is_linked) {
  const std::lock_guard lock(mutex_);
  process joining = read_claim(claim);
  for (node_index other = 1; other <= processes_.size(); ++other) {
    if (is_linked(other)) {
      require_same_tuning(joining, *process_at(other));
      break;
    }
  }
  const node_index chosen = choose_node(joining, is_linked);
  if (assigned_)
    joining.rank = process_at(chosen)->rank;
  if (!is_linked(chosen))
    process_at(chosen) = std::move(joining);
  return chosen;
}

std::string rank_assignment::describe_duplicate(node_index node) const {
  const std::lock_guard lock(mutex_);
  const process& linked = *process_at(node);
  if (linked.task.empty())
    return fmt::format("rank {} is repeated: a live process on {} has it", *linked.rank,
                       excerpt(linked.host));
  return fmt::format(
      "task id \"{}\"{} is repeated: a live process on {} has it", excerpt(linked.task),
      linked.rank ? fmt::format(" or its rank, {},", *linked.rank) : "", excerpt(linked.host));
}

std::vector<std::uint32_t> rank_assignment::free_ranks() const {
  std::vector<std::uint32_t> ranks(processes_.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  for (const auto& known : processes_) {
    if (known && known->rank)
      std::erase(ranks, *known->rank);
  }
  return ranks;
}

std::vector<node_index> rank_assignment::assign_ranks() {
  const std::lock_guard lock(mutex_);
  std::vector<node_index> order(processes_.size());
  std::iota(order.begin(), order.end(), 1);
  // Numbers within the names count as numbers, so task 10 comes after task 9.
  std::stable_sort(order.begin(), order.end(), [this](node_index left, node_index right) {
    const process& one = *process_at(left);
    const process& other = *process_at(right);
    const int by_host = ::strverscmp(one.host.c_str(), other.host.c_str());
    return (by_host != 0 ? by_host : ::strverscmp(one.task.c_str(), other.task.c_str())) < 0;
  });
  const std::vector<std::uint32_t> free = free_ranks();
  auto next = free.begin();
  std::vector<node_index> nodes(processes_.size());
  for (const node_index node : order) {
    std::optional<std::uint32_t>& rank = process_at(node)->rank;
    if (!rank)
      rank = *next++;
    nodes[*rank] = node;
  }
  assigned_ = true;
  return nodes;
}

std::string rank_assignment::program_at(node_index node) const {
  const std::lock_guard lock(mutex_);
  return process_at(node)->program;
}

std::string rank_assignment::setting_name_at(node_index node, const std::string& own_name) const {
  const std::lock_guard lock(mutex_);
  return name_as_given(process_at(node)->names, own_name);
}

std::string rank_assignment::process::name() const {
  if (!rank)
    return task.empty() ? fmt::format("a process on {}", excerpt(host))
                        : fmt::format("task id \"{}\"", excerpt(task));
  if (task.empty() || task == std::to_string(*rank))
    return name_ranks({*rank});
  return fmt::format("rank {} (task id \"{}\")", *rank, excerpt(task));
}

std::string rank_assignment::name_of(const std::vector<node_index>& nodes) const {
  const std::lock_guard lock(mutex_);
  if (nodes.size() == 1 && process_at(nodes.front()))
    return process_at(nodes.front())->name();
  if (find_node([](const process& known) { return !known.rank; })) {
    std::vector<std::string> tasks;
    for (node_index node = 1; node <= processes_.size(); ++node) {
      if (process_at(node) && std::ranges::count(nodes, node) == 0)
        tasks.push_back(fmt::format("\"{}\"", excerpt(process_at(node)->task)));
    }
    return fmt::format("{} of {} ranks (those here have the task ids {})", nodes.size(),
                       processes_.size(), list_some(tasks));
  }
  std::vector<std::uint32_t> ranks;
  // Free nodes are only ever named all together.
  if (std::ranges::any_of(nodes, [this](node_index node) { return !process_at(node); }))
    ranks = free_ranks();
  for (const node_index node : nodes) {
    if (process_at(node))
      ranks.push_back(*process_at(node)->rank);
  }
  std::ranges::sort(ranks);
  return name_ranks(ranks);
}

}  // namespace troupe::internal
