#pragma once

#include <caf/response_promise.hpp>
#include <map>
#include <set>

#include "actors/runtime/role_actor.hpp"
#include "library/job/public_answers.hpp"
#include "library/job/request_meter.hpp"

namespace troupe::internal {

class job_actors;

/// A job's Tracker, Trainer, Worker, Stub, Server or Barrier. It runs the logic of each generation
/// in turn, and between two of its messages answers programs from it.
class job_actor final : public role_actor {
 public:
  /// If it `keeps_last_logic`, that can be asked after the job's end. It costs the logic's memory
  /// while the next generation's is made.
  job_actor(caf::actor_config& config, std::shared_ptr<job_actors> all, actor_view first,
            bool keeps_last_logic);

  using role_actor::enqueue;
  void enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* host) override;

  /// The job has started or ended, or has new places for its actors.
  void refresh();

  void quit_with_outcome();

 private:
  struct open_request {
    any_request body;
    caf::response_promise promise;
    bool is_a_clients = false;
  };

  caf::behavior make_behavior() override;
  void on_exit() override;
  void logic_began() override;
  void logic_ends() override;
  void acted() override;
  void list(figure_list& figures) const override { meter_.list(figures); }

  void take_request(const caf::type_erased_tuple& content);
  void take_exit(const caf::error& reason);
  void forget_asker(const caf::actor_addr& asker);

  /// Returns whether the request has had its reply or its error.
  bool try_answer(open_request& request);
  const actor_logic* update_view();

  std::shared_ptr<job_actors> all_;
  actor_view view_;
  const bool keeps_last_logic_;
  std::shared_ptr<const actor_logic> last_logic_;
  /// By the steps that an `await_steps` asks for, and 0 for any other request.
  std::multimap<std::uint64_t, open_request> waiting_;
  /// Those that it monitors, so as to drop the requests that nobody waits for any more.
  std::set<caf::actor_addr> askers_;
  caf::error exit_reason_;
  /// Of the requests since the last logic ended.
  request_meter meter_;
};

}  // namespace troupe::internal
