// The public `hosted_job`: a program's CAF handles to the actors of its `local_nodes`.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <troupe/actors.hpp>

#include "library/job/handle_registry.hpp"
#include "library/job/local_nodes.hpp"
#include "library/job/public_answers.hpp"
#include "messages/typed_actors.hpp"

namespace troupe {
namespace internal {
namespace {

constexpr caf::atom_value error_category = caf::atom("troupe");

caf::error to_caf(const error& cause) {
  return {static_cast<std::uint8_t>(cause.kind()), error_category,
          caf::make_message(std::string(cause.what()))};
}

caf::actor_system& require_io(caf::actor_system& system) {
  if (!system.has_middleman())
    throw bad_input(
        "the actor system lacks CAF's I/O module; call load<caf::io::middleman>() on its config");
  return system;
}

}  // namespace

/// What a public handle points to. It turns requests into queries, and sends their answers back.
/// One class serves all six interfaces, since a typed one costs seconds to compile; its handlers
/// are made from the interface's signatures, and so cannot differ from them.
class handle_actor final : public caf::event_based_actor {
 public:
  using behavior_maker = caf::behavior (*)(handle_actor&);

  handle_actor(caf::actor_config& config, handle_registry* handles, actor_address address,
               behavior_maker maker)
      : event_based_actor(config), handles_(*handles), address_(address), maker_(maker) {}

  const char* name() const override { return "troupe"; }

  template <class... Requests, class... Replies>
  caf::behavior behavior_for(
      caf::detail::type_list<caf::typed_mpi<caf::detail::type_list<Requests>,
                                            caf::output_tuple<Replies>>...> /*signatures*/) {
    return {[this](const Requests& request) { take_request<Replies>(request); }...,
            [](continuation& next) { next.action(); }};
  }

  /// Exits with the job's error, if it has one, after all answers that are on their way.
  void quit_with_outcome() {
    handles_.nodes().requests().ask(address_, [this](const actor_view& view, const actor_logic*) {
      try {
        answer_to(await_outcome{}, {handles_.nodes().prepared(), view});
        quit();
      } catch (const error& cause) {
        quit(to_caf(cause));
      }
      return true;
    });
  }

 private:
  /// Gives the reply, or none if the request must wait.
  using answerer = std::function<std::optional<caf::message>(const asked_actor&)>;

  caf::behavior make_behavior() override {
    // CAF's default is to die of a stray error.
    set_error_handler([](caf::scheduled_actor*, caf::error&) {});
    return maker_(*this);
  }

  template <class Reply, class Request>
  void take_request(const Request& request) {
    const std::uint64_t number = requests_++;
    promises_.emplace(number, make_response_promise());
    try {
      if constexpr (!std::is_same_v<Request, get_status>)
        handles_.require_started();
    } catch (const error& cause) {
      deliver(number, caf::make_message(to_caf(cause)));
      return;
    }
    if constexpr (std::is_same_v<Request, stop_job>)
      handles_.nodes().stop(true);
    query(number, [request](const asked_actor& actor) {
      std::optional<Reply> reply = answer_to(request, actor);
      return reply ? std::optional{caf::make_message(std::move(*reply))} : std::nullopt;
    });
  }

  void query(std::uint64_t number, answerer answer) {
    handles_.nodes().requests().ask(
        address_, [this, self = caf::actor(this), &job = handles_.nodes().prepared(), number,
                   answer = std::move(answer)](const actor_view& view, const actor_logic* logic) {
          std::optional<caf::message> reply;
          try {
            reply = answer({job, view, logic});
          } catch (const error& cause) {
            reply = caf::make_message(to_caf(cause));
          } catch (const std::exception& cause) {
            reply = caf::make_message(to_caf(failure("cannot make the reply: {}", cause.what())));
          }
          // Only the actor that made a promise may keep it.
          if (reply)
            caf::anon_send(self, continuation{[this, number, ready = std::move(*reply)]() mutable {
                             deliver(number, std::move(ready));
                           }});
          return reply.has_value();
        });
  }

  void deliver(std::uint64_t number, caf::message reply) {
    promises_.extract(number).mapped().deliver(std::move(reply));
  }

  void on_exit() override {
    for (auto& entry : std::exchange(promises_, {}))
      entry.second.deliver(
          to_caf(failure("{} was ended before it could answer", to_string(public_name(address_)))));
    handles_.remove(address_);
  }

  handle_registry& handles_;
  actor_address address_;
  behavior_maker maker_;
  std::uint64_t requests_ = 0;
  std::map<std::uint64_t, caf::response_promise> promises_;
};

}  // namespace internal

class hosted_job::state {
 public:
  state(caf::actor_system& system, internal::job description, const std::filesystem::path& out,
        const std::string& node)
      : system_(system),
        nodes_(system, std::move(description), out, {node, "hosting_options.node"}),
        handles_(nodes_) {}

  ~state() {
    nodes_.abandon();
    handles_.end_all([](const caf::actor& handle) {
      auto* const actor =
          static_cast<internal::handle_actor*>(caf::actor_cast<caf::abstract_actor*>(handle));
      caf::anon_send(handle, internal::continuation{[actor] { actor->quit_with_outcome(); }});
    });
  }

  const internal::local_nodes& nodes() const { return nodes_; }
  void start() { handles_.start(); }

  /// Handles are hidden, so that `await_all_actors_done` waits for the job and not for them.
  template <class Handle>
  Handle spawn(internal::actor_address address) {
    const internal::handle_actor::behavior_maker maker = [](internal::handle_actor& actor) {
      return actor.behavior_for(typename Handle::signatures{});
    };
    return caf::actor_cast<Handle>(handles_.add(address, [&] {
      return system_.spawn<internal::handle_actor, caf::hidden>(&handles_, address, maker);
    }));
  }

 private:
  caf::actor_system& system_;
  internal::local_nodes nodes_;
  internal::handle_registry handles_;
};

error error_of(const caf::error& cause) {
  if (cause && cause.category() == internal::error_category &&
      cause.context().match_elements<std::string>())
    return {static_cast<error_kind>(cause.code()), cause.context().get_as<std::string>(0)};
  if (cause == caf::sec::request_receiver_down)
    return internal::failure("the actor has ended; keep its hosted_job for as long as you ask it");
  return {error_kind::failure, caf::actor_system_config::render(cause)};
}

hosted_job::hosted_job(caf::actor_system& system, const std::filesystem::path& job_file,
                       const std::filesystem::path& out, const hosting_options& options)
    : state_(std::make_unique<state>(internal::require_io(system),
                                     internal::load_job(job_file, {{}, options.settings}), out,
                                     options.node)) {}

hosted_job::~hosted_job() = default;

std::vector<actor_name> hosted_job::actors() const {
  std::vector<actor_name> names;
  for (const auto& entry : state_->nodes().actors())
    names.push_back(internal::public_name(entry.first));
  return names;
}

tracker_actor hosted_job::spawn_tracker() {
  return state_->spawn<tracker_actor>(internal::the_tracker);
}

trainer_actor hosted_job::spawn_trainer(std::uint32_t node) {
  return state_->spawn<trainer_actor>(internal::trainer_at{node});
}

worker_actor hosted_job::spawn_worker(std::uint32_t rank) {
  return state_->spawn<worker_actor>(internal::worker_at{rank});
}

stub_actor hosted_job::spawn_stub(std::uint32_t node) {
  return state_->spawn<stub_actor>(internal::stub_at{node});
}

server_actor hosted_job::spawn_server(std::uint32_t number) {
  return state_->spawn<server_actor>(internal::server_at{number});
}

barrier_actor hosted_job::spawn_barrier() {
  return state_->spawn<barrier_actor>(internal::the_barrier);
}

void hosted_job::start() {
  state_->start();
}

telemetry_snapshot hosted_job::telemetry() const {
  return state_->nodes().telemetry();
}

}  // namespace troupe
