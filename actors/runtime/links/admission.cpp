#include "actors/runtime/links/admission.hpp"

namespace troupe::internal {
namespace {

job_identity identity_in(const std::vector<frame::setting>& settings) {
  job_identity identity;
  for (const frame::setting& entry : settings)
    identity[entry.key] = entry.value;
  return identity;
}

std::vector<frame::setting> settings_of(const job_identity& identity) {
  std::vector<frame::setting> settings;
  for (const auto& [key, value] : identity)
    settings.push_back({key, value});
  return settings;
}

}  // namespace

admission::admission(const link_settings& settings)
    : here_(settings.here),
      name_(settings.name),
      tracker_(settings.tracker),
      nodes_(settings.cluster.nodes),
      job_(settings.job),
      incarnation_(settings.incarnation),
      read_folder_id_(settings.read_folder_id),
      admits_clients_(settings.clients != nullptr),
      assigner_(settings.assigner),
      on_assigned_(settings.on_assigned) {
  if (here_ == tracker_node)
    read_folder_id();
}

frame::greeting admission::greeting_for(node_index listener, std::uint64_t generation) const {
  return {settings_of(job_), folder_id_, here_,    listener,
          incarnation_,      generation, tracker_, name_};
}

void admission::take_welcome(const frame::welcome& welcome) {
  if (here_ != unassigned)
    return;
  if (welcome.node == tracker_node || welcome.node >= welcome.nodes)
    throw failure("it made this process node {} of {}", welcome.node, welcome.nodes);
  here_ = welcome.node;
  job_ = identity_in(welcome.job);
  nodes_.resize(welcome.nodes);
  on_assigned_(welcome.node, welcome.nodes);
}

std::optional<frame::refusal> admission::assign(
    frame::greeting& greeting, const std::function<bool(node_index)>& is_linked) const {
  if (greeting.from != unassigned)
    return frame::refusal{"the Tracker of a program's ranks listens at that address", true};
  try {
    greeting.from = assigner_->assign(identity_in(greeting.job), is_linked);
  } catch (const error& cause) {
    return frame::refusal{cause.what(), true};
  }
  return std::nullopt;
}

std::optional<frame::refusal> admission::check(const frame::greeting& greeting,
                                               std::uint64_t generation, bool on_demand) const {
  if (here_ == unassigned || greeting.from == unassigned)
    return frame::refusal{"what listens at that address is no Tracker of a program's ranks", true};
  const std::string& name = own_name();
  const job_identity theirs = identity_in(greeting.job);
  if (theirs != job_)
    return frame::refusal{
        fmt::format("the two run different jobs: {}",
                    describe_difference(theirs, "on the new node", job_, "on node " + name)),
        true};
  const bool may_dial =
      on_demand || greeting.from > here_ || (greeting.from < here_ && greeting.tracker == here_);
  if (greeting.to != here_ || !may_dial ||
      (greeting.from >= nodes_.size() && !is_joiner(greeting.from)))
    return frame::refusal{fmt::format("node {} listens at that address", name), true};
  if (greeting.tracker != tracker_)
    return frame::refusal{greeting.tracker == here_ ? "it does not hold the Tracker's lease"
                                                    : "the two follow different Trackers"};
  if (greeting.folder_id != folder_id_)
    return frame::refusal{
        fmt::format("the new node does not see the folder that node {} writes to; --out must be "
                    "one folder that all nodes share, and that no other run uses",
                    name),
        true};
  if (here_ != tracker_ && greeting.generation != generation)
    return frame::refusal{"the two are in different generations", false};
  return std::nullopt;
}

std::optional<frame::refusal> admission::check_client(const frame::greeting& greeting,
                                                      std::size_t linked) const {
  if (!admits_clients_)
    return frame::refusal{"what listens at that address is no node of a training job", true};
  if (greeting.folder_id != folder_id_)
    return frame::refusal{"the job at that address writes to another folder"};
  if (greeting.to != here_)
    return frame::refusal{fmt::format("node {} listens at that address", own_name())};
  if (linked >= most_clients)
    return frame::refusal{fmt::format("it already has {} clients, which is the most", linked)};
  return std::nullopt;
}

std::string admission::describe_duplicate(const frame::greeting& greeting) const {
  if (assigner_)
    return assigner_->describe_duplicate(greeting.from);
  return fmt::format("another process is already running as node {}",
                     is_joiner(greeting.from) ? greeting.name : nodes_[greeting.from].name);
}

frame::welcome admission::welcome_for(node_index dialler) const {
  if (!assigner_)
    return {};
  return {dialler, static_cast<std::uint32_t>(nodes_.size()), settings_of(job_)};
}

}  // namespace troupe::internal
