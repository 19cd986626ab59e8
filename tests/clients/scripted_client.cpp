// Joins a job, and does what its arguments say, in order:
//
//   scripted_client OUT [ask | monitor RANK | down | fail | pester | stop | outcome]...

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>
#include <iostream>
#include <troupe/actors.hpp>

namespace {

caf::behavior fails_after_linking(caf::event_based_actor* self) {
  return {[self](const troupe::worker_actor& worker) {
    self->link_to(worker);
    self->request(worker, caf::infinite, troupe::get_progress{})
        .then([self](const troupe::worker_progress&) {
          self->quit(caf::exit_reason::unhandled_exception);
        });
  }};
}

class script {
 public:
  script(caf::actor_system& system, const char* out) : job_(system, out), self_(system) {}

  void ask_all() {
    const auto barrier = ask<troupe::barrier_actor>(job_.tracker(), troupe::find_barrier{});
    ask<troupe::steps_done>(barrier, troupe::await_steps{1});
    show(job_.tracker());
    show(barrier);
    show(ask<troupe::trainer_actor>(job_.tracker(), troupe::find_trainer{0}));
    show(ask<troupe::stub_actor>(job_.tracker(), troupe::find_stub{0}));
    show(ask<troupe::server_actor>(job_.tracker(), troupe::find_server{0}));
    show(worker(0));
  }

  void monitor(std::uint32_t rank) {
    watched_ = worker(rank);
    self_->monitor(watched_);
    show(watched_);
  }

  /// Asks the monitored Worker until that fails, and then awaits its `down_msg`.
  void await_down() {
    try {
      for (;;)
        ask<troupe::worker_progress>(watched_, troupe::get_progress{});
    } catch (const troupe::error& cause) {
      std::cout << "failed: " << cause.what() << '\n';
    }
    self_->receive([](const caf::down_msg& down) {
      std::cout << "down: " << (down.reason ? troupe::error_of(down.reason).what() : "normal")
                << '\n';
    });
  }

  /// Sends the monitored Worker's handle to an actor that links to it, and then fails.
  void fail() { self_->send(self_->system().spawn(fails_after_linking), watched_); }

  /// Links to a Server, and leaves as many requests open as it may, large ones among them.
  void pester() {
    const auto barrier = ask<troupe::barrier_actor>(job_.tracker(), troupe::find_barrier{});
    const auto server = ask<troupe::server_actor>(job_.tracker(), troupe::find_server{0});
    self_->link_to(server);
    for (std::uint64_t count = 0; count < 200; ++count) {
      self_->send(barrier, troupe::await_steps{1'000'000 + count});
      self_->send(server, troupe::get_values{"fc2.weight"});
    }
    show(barrier);
    std::cout << "pestering\n";
  }

  template <class Request>
  void end_with(Request request) {
    const auto end = ask<troupe::job_outcome>(job_.tracker(), request);
    std::cout << (end.finished ? "finished " : "stopped ") << end.steps << '\n';
  }

 private:
  template <class Reply, class Handle, class Request>
  Reply ask(const Handle& actor, Request request) {
    Reply answer;
    self_->request(actor, caf::infinite, std::move(request))
        .receive([&](Reply& reply) { answer = std::move(reply); },
                 [](const caf::error& cause) { throw troupe::error_of(cause); });
    return answer;
  }

  troupe::worker_actor worker(std::uint32_t rank) {
    return ask<troupe::worker_actor>(job_.tracker(), troupe::find_worker{rank});
  }

  void show(const troupe::status_actor& actor) {
    const auto status = ask<troupe::actor_status>(actor, troupe::get_status{});
    std::cout << to_string(status.name) << " on " << status.node << " in generation "
              << status.generation << '\n';
  }

  troupe::joined_job job_;
  caf::scoped_actor self_;
  troupe::worker_actor watched_;
};

}  // namespace

int main(int argc, char** argv) {
  std::cout << std::unitbuf;
  caf::actor_system_config config;
  config.load<caf::io::middleman>();
  caf::actor_system system(config);
  try {
    script client(system, argv[1]);
    for (int index = 2; index < argc; ++index) {
      const std::string_view word = argv[index];
      if (word == "ask")
        client.ask_all();
      else if (word == "monitor")
        client.monitor(std::stoi(argv[++index]));
      else if (word == "down")
        client.await_down();
      else if (word == "fail")
        client.fail();
      else if (word == "pester")
        client.pester();
      else if (word == "stop")
        client.end_with(troupe::stop_job{});
      else
        client.end_with(troupe::await_outcome{});
    }
  } catch (const troupe::error& cause) {
    std::cerr << cause.what() << '\n';
    return static_cast<int>(cause.kind());
  }
}
