#include <set>

#include "config/names.hpp"
#include "config/setting_names.hpp"
#include "library/c_api/rank_handles.hpp"

namespace troupe::internal {
namespace {

/// `work` takes the group and the state that the request gives. It may outlive the communicator.
template <class Work>
void start_on_group(const troupe_communicator* communicator, troupe_request** request, Work work) {
  const auto& group = of_this_process(communicator, "communicator").group;
  required(request, "request");
  *request = start_task([group, work = std::move(work)] {
    task_outcome outcome;
    work(*group, outcome.state);
    return outcome;
  });
}

std::string copy_of_state(const void* bytes, std::size_t count, std::string_view name) {
  const auto state = array_at(static_cast<const char*>(bytes), count, name);
  return {state.begin(), state.end()};
}

void check_group_members(const group_ranks& parent, std::span<const int> members) {
  std::set<std::uint32_t> seen;
  for (const int member : members) {
    if (!seen.insert(parent.checked(member, "group", "rank")).second)
      throw bad_input("group: rank {} is listed twice", member);
  }
  if (!seen.contains(parent.position))
    throw bad_input("group: rank {} is not among the group's ranks; only they make it",
                    parent.position);
}

}  // namespace
}  // namespace troupe::internal

using namespace troupe::internal;

troupe_status troupe_communicator_join(const char* const* settings, size_t count,
                                       const char* timeout_name, troupe_request** request) {
  return guarded_in_rank([&] {
    required(request, "request");
    auto options = troupe::communicator_options::from_environment(
        static_cast<int>(count), array_at(settings, count, "settings").data());
    if (timeout_name != nullptr)
      options.given_names[setting::call_timeout] = timeout_name;
    *request =
        start_task([options] { return task_outcome{rank_group::of_all(world::join(options))}; });
  });
}

troupe_status troupe_communicator_group(const troupe_communicator* parent, const int* ranks,
                                        size_t count, const char* name,
                                        troupe_communicator** group) {
  return guarded_in_rank([&] {
    const rank_group& whole = *of_this_process(parent, "communicator").group;
    required(group, "group");
    const auto members = array_at(ranks, count, "ranks");
    check_group_members(whole.ranks, members);
    auto made = whole.part(members, required(name, "name"), 0);
    if (!made)
      throw bad_input(
          "group: another communicator has these ranks and the name \"{}\"; use that one, or give "
          "this one a name of its own",
          excerpt(name));
    *group = new troupe_communicator{std::move(made)};
  });
}

int troupe_communicator_rank(const troupe_communicator* communicator) {
  return static_cast<int>(communicator->group->ranks.position);
}

int troupe_communicator_size(const troupe_communicator* communicator) {
  return static_cast<int>(communicator->group->ranks.size);
}

int troupe_communicator_attempt(const troupe_communicator* communicator) {
  return communicator->group->owner->attempt();
}

troupe_status troupe_communicator_segment(const troupe_communicator* communicator, int rank,
                                          size_t total, size_t* first, size_t* count) {
  return guarded_in_rank([&] {
    const group_ranks& ranks = required(communicator, "communicator")->group->ranks;
    const auto own = ring_segment(total, ranks.size, ranks.checked(rank, "segment_of", "rank"));
    required(count, "count");
    *required(first, "first") = own.first;
    *count = own.count;
  });
}

troupe_status troupe_communicator_print(const troupe_communicator* communicator, const char* line,
                                        troupe_request** request) {
  return guarded_in_rank([&] {
    start_on_group(communicator, request,
                   [text = std::string(required(line, "line"))](
                       const rank_group& group, troupe::saved_state&) { group.print(text); });
  });
}

troupe_status troupe_communicator_checkpoint(const troupe_communicator* communicator,
                                             const void* global, size_t global_bytes,
                                             const void* local, size_t local_bytes,
                                             troupe_request** request) {
  return guarded_in_rank([&] {
    start_on_group(communicator, request,
                   [shared = copy_of_state(global, global_bytes, "global"),
                    own = copy_of_state(local, local_bytes, "local")](const rank_group& group,
                                                                      troupe::saved_state& state) {
                     state.version = group.checkpoint(shared, own);
                   });
  });
}

troupe_status troupe_communicator_load_checkpoint(const troupe_communicator* communicator,
                                                  troupe_request** request) {
  return guarded_in_rank([&] {
    start_on_group(communicator, request, [](const rank_group& group, troupe::saved_state& state) {
      state = group.load_checkpoint();
    });
  });
}

troupe_status troupe_communicator_shutdown(const troupe_communicator* communicator,
                                           troupe_request** request) {
  return guarded_in_rank([&] {
    start_on_group(communicator, request,
                   [](const rank_group& group, troupe::saved_state&) { group.shut_down(); });
  });
}

troupe_status troupe_communicator_abort(const troupe_communicator* communicator, const char* deed,
                                        troupe_request** request) {
  return guarded_in_rank([&] {
    start_on_group(communicator, request,
                   [text = std::string(required(deed, "deed"))](const rank_group& group,
                                                                troupe::saved_state&) {
                     group.owner->current()->abandon(text);
                   });
  });
}

void troupe_communicator_free(troupe_communicator* communicator) {
  if (communicator != nullptr && communicator->process == ::getpid())
    delete communicator;
}
