#include "library/ranks/rank_group.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

void require_whole_world(const group_ranks& ranks, std::string_view call) {
  if (!ranks.ranks.empty())
    throw bad_input("{} is for the whole world's communicator, not for that of a group", call);
}

std::string text_in(const payload& data) {
  return {data.view<char>().begin(), data.view<char>().end()};
}

}  // namespace

std::shared_ptr<const rank_group> rank_group::of_all(const std::shared_ptr<world>& owner) {
  return std::make_shared<rank_group>(
      rank_group{owner, {.size = owner->size(), .position = owner->rank()}});
}

std::shared_ptr<const rank_group> rank_group::part(std::span<const int> members,
                                                   std::string_view name, int tag) const {
  const auto own = std::find(members.begin(), members.end(), static_cast<int>(ranks.position));
  group_ranks chosen{.size = static_cast<std::uint32_t>(members.size()),
                     .position = static_cast<std::uint32_t>(own - members.begin())};
  // No transfer's channel begins with the first word.
  std::vector<std::uint64_t> words{UINT64_MAX, static_cast<std::uint32_t>(tag), members.size()};
  for (const int id : members)
    words.push_back(chosen.ranks.emplace_back(ranks.rank_at(static_cast<std::uint32_t>(id))));
  words.insert(words.end(), name.begin(), name.end());
  chosen.channel = ranks.channel_for(words);
  const auto made = std::make_shared<rank_group>(rank_group{owner, chosen});
  return owner->claim_channel(chosen.channel, made) ? made : nullptr;
}

std::shared_ptr<call_record> rank_group::start(erased_call call, bool is_awaited,
                                               std::optional<duration> timeout) const {
  const auto current = owner->current();
  auto record = make_call_record(std::move(call), ranks);
  record->timeout = timeout;
  current->start(record, is_awaited);
  return record;
}

void rank_group::run(erased_call call) const {
  const auto record = start(std::move(call), true);
  if (const auto current = record->owner.lock())
    current->wait(*record);
  record->throw_if_failed();
}

void rank_group::print(std::string_view line) const {
  constexpr std::size_t longest = std::size_t{16} << 20U;
  if (line.size() > longest)
    throw bad_input("print: the line has {} bytes, and the most is {}", line.size(), longest);
  owner->current()->ask_tracker(message::print_line{std::string(line)});
}

std::uint64_t rank_group::checkpoint(std::string_view global, std::string_view local) const {
  require_whole_world(ranks, "checkpoint");
  buffer_pool copies;
  message::save_state own{copies.copy_of<char>(ranks.position == 0 ? global : ""),
                          copies.copy_of<char>(local)};
  run({erased_call::name::checkpoint});
  return owner->current()->ask_tracker(std::move(own)).version;
}

saved_state rank_group::load_checkpoint() const {
  require_whole_world(ranks, "load_checkpoint");
  const auto state = owner->recovered()->ask_tracker(message::load_state{});
  return {state.version, text_in(state.global), text_in(state.local)};
}

void rank_group::shut_down() const {
  require_whole_world(ranks, "shutdown");
  owner->shut_down();
}

}  // namespace troupe::internal
