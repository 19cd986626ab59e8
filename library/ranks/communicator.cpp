#include <algorithm>
#include <troupe/communicator.hpp>

#include "config/option_checks.hpp"
#include "library/ranks/rank_group.hpp"

namespace troupe {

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
    owner->abandon("gave up a call, since an exception destroyed its request");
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
    record_->throw_if_failed();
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
    if (std::ranges::find(line, rank()) == line.end())
      continue;
    const auto made = group().part(line, axis, tag);
    if (!made)
      throw internal::bad_input(
          "along: another communicator has these ranks, this axis and the tag {}; use that one, or "
          "give this one a tag of its own",
          tag);
    return communicator(made);
  }
  throw internal::bad_input("along: rank {} is not in the mesh", rank());
}

void communicator::run(call made) {
  group().run(std::move(made));
}

request communicator::start(call made) {
  return request(group().start(std::move(made), false));
}

void communicator::print(std::string_view line) {
  group().print(line);
}

std::uint64_t communicator::checkpoint(std::string_view global, std::string_view local) {
  return group().checkpoint(global, local);
}

saved_state communicator::load_checkpoint() {
  return group().load_checkpoint();
}

telemetry_snapshot communicator::telemetry() const {
  return telemetry_snapshot(group().owner->current()->inspect());
}

void communicator::shutdown() {
  group().shut_down();
}

}  // namespace troupe
