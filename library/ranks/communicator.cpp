#include <algorithm>
#include <troupe/communicator.hpp>

#include "config/option_checks.hpp"
#include "library/ranks/world.hpp"

namespace troupe {
namespace internal {

struct rank_group {
  std::shared_ptr<world> owner;
  group_ranks ranks;

  static std::shared_ptr<const rank_group> of_all(const std::shared_ptr<world>& owner) {
    return std::make_shared<rank_group>(
        rank_group{owner, {.size = owner->size(), .position = owner->rank()}});
  }

  void require_whole_world(std::string_view call) const {
    if (!ranks.ranks.empty())
      throw bad_input("{} is for the whole world's communicator, not for one along an axis", call);
  }
};

}  // namespace internal

namespace {

std::string text_in(const internal::payload& data) {
  return {data.view<char>().begin(), data.view<char>().end()};
}

void throw_if_failed(const internal::call_record& record) {
  if (!record.failure)
    return;
  if (const auto owner = record.owner.lock())
    owner->mark_reported();
  std::rethrow_exception(record.failure);
}

}  // namespace

request::request(std::shared_ptr<internal::call_record> record)
    : record_(std::move(record)), exceptions_at_start_(std::uncaught_exceptions()) {}

request& request::operator=(request&& other) noexcept {
  if (this != &other) {
    const request earlier(std::move(*this));
    record_ = std::move(other.record_);
    exceptions_at_start_ = other.exceptions_at_start_;
  }
  return *this;
}

request::~request() {
  const auto owner = done() ? nullptr : record_->owner.lock();
  if (owner && std::uncaught_exceptions() > exceptions_at_start_)
    owner->abandon();
  else if (owner)
    owner->wait(*record_);
}

bool request::done() const {
  return !record_ || record_->over;
}

void request::wait() {
  if (const auto owner = done() ? nullptr : record_->owner.lock())
    owner->wait(*record_);
  if (record_)
    throw_if_failed(*record_);
}

communicator::communicator(std::shared_ptr<const internal::rank_group> group)
    : group_(std::move(group)) {}

communicator::communicator(const communicator_options& options)
    : group_(internal::rank_group::of_all(internal::world::join(options))) {}

communicator communicator::from_environment(int argc, const char* const* argv) {
  return communicator(communicator_options::from_environment(argc, argv));
}

std::vector<communicator> communicator::in_process(int size, const communicator_options& options) {
  constexpr int most_ranks = 4096;
  if (size < 1 || size > most_ranks)
    throw internal::bad_input("in_process: the size is {}, but must be from 1 to {}", size,
                              most_ranks);
  communicator_options local = options;
  local.tracker.clear();
  local.rank_0_hosts_tracker = false;
  local.rank = local.size = std::nullopt;
  internal::check_options(local);
  std::vector<communicator> all;
  for (const auto& rank : internal::world::in_process(local, static_cast<std::uint32_t>(size)))
    all.push_back(communicator(internal::rank_group::of_all(rank)));
  return all;
}

const internal::rank_group& communicator::group() const {
  if (!group_)
    throw internal::bad_input("this communicator has been moved from");
  return *group_;
}

int communicator::rank() const {
  return static_cast<int>(group().ranks.position);
}

int communicator::size() const {
  return static_cast<int>(group().ranks.size);
}

int communicator::attempt() const {
  return group().owner->attempt();
}

std::shared_ptr<internal::shared_heap> communicator::heap() const {
  return group().owner->heap();
}

segment communicator::segment_of(int rank, std::size_t count) const {
  const internal::group_ranks& ranks = group().ranks;
  const auto own =
      internal::ring_segment(count, ranks.size, ranks.checked(rank, "segment_of", "rank"));
  return {own.first, own.count};
}

communicator communicator::along(const process_mesh& mesh, std::string_view axis, int tag) const {
  const internal::group_ranks& parent = group().ranks;
  for (const int id : mesh.ids())
    parent.checked(id, "along", "the mesh's id");
  for (const std::vector<int>& line : mesh.groups(axis)) {
    const auto own = std::ranges::find(line, rank());
    if (own == line.end())
      continue;
    internal::group_ranks part{.size = static_cast<std::uint32_t>(line.size()),
                               .position = static_cast<std::uint32_t>(own - line.begin())};
    // No transfer's channel begins with the first word.
    std::vector<std::uint64_t> words{UINT64_MAX, static_cast<std::uint32_t>(tag), line.size()};
    for (const int id : line)
      words.push_back(part.ranks.emplace_back(parent.rank_at(static_cast<std::uint32_t>(id))));
    words.insert(words.end(), axis.begin(), axis.end());
    part.channel = parent.channel_for(words);
    const auto made =
        std::make_shared<internal::rank_group>(internal::rank_group{group().owner, part});
    if (!group().owner->claim_channel(part.channel, made))
      throw internal::bad_input(
          "along: another communicator has these ranks, this axis and the tag {}; use that one, or "
          "give this one a tag of its own",
          tag);
    return communicator(made);
  }
  throw internal::bad_input("along: rank {} is not in the mesh", rank());
}

void communicator::run(call made) {
  const auto session = group().owner->current();
  const auto record = internal::make_call_record(std::move(made), group().ranks);
  session->start(record, true);
  session->wait(*record);
  throw_if_failed(*record);
}

request communicator::start(call made) {
  const auto session = group().owner->current();
  auto record = internal::make_call_record(std::move(made), group().ranks);
  session->start(record, false);
  return request(std::move(record));
}

void communicator::print(std::string_view line) {
  constexpr std::size_t longest = std::size_t{16} << 20U;
  if (line.size() > longest)
    throw internal::bad_input("print: the line has {} bytes, and the most is {}", line.size(),
                              longest);
  group().owner->current()->ask_tracker(internal::message::print_line{std::string(line)});
}

std::uint64_t communicator::checkpoint(std::string_view global, std::string_view local) {
  group().require_whole_world("checkpoint");
  internal::buffer_pool copies;
  internal::message::save_state part{copies.copy_of<char>(rank() == 0 ? global : ""),
                                     copies.copy_of<char>(local)};
  run({name::checkpoint});
  return group().owner->current()->ask_tracker(std::move(part)).version;
}

saved_state communicator::load_checkpoint() {
  group().require_whole_world("load_checkpoint");
  const auto state = group().owner->recovered()->ask_tracker(internal::message::load_state{});
  return {state.version, text_in(state.global), text_in(state.local)};
}

telemetry_snapshot communicator::telemetry() const {
  return telemetry_snapshot(group().owner->current()->inspect());
}

void communicator::shutdown() {
  group().require_whole_world("shutdown");
  group().owner->shut_down();
}

}  // namespace troupe
