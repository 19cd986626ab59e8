// Measures the threading models against each other, over two processes on this machine:
//
//   threading_bench [JOB]
//
// It times an 8-byte allreduce from compute thread to compute thread, as a step makes it, and
// trains one epoch of JOB, if given, on two nodes.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <future>

#include "actors/collective/collective.hpp"
#include "actors/runtime/node_system.hpp"
#include "actors/tracker/placement.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/node_policy.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/running_node.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t calls = 5000;
constexpr std::size_t repeats = 5;

/// Stands in a Worker's place: computes nothing on its compute thread, sums two floats, and
/// repeats.
class caller final : public logic_of<role::worker> {
 public:
  caller(std::uint32_t rank, executor& compute_thread)
      : logic_of(1), rank_(rank), compute_thread_(compute_thread) {}

  void on(actor_address /*from*/, message::run /*order*/) override { call(); }

  void on(actor_address /*from*/, message::collective_result result) override {
    if (result.buffer.view<float>()[1] != 3.0F * static_cast<float>(times_.size()))
      throw failure("the sum is wrong");
    times_.push_back(context().now() - began_);
    if (times_.size() < calls) {
      call();
      return;
    }
    std::sort(times_.begin(), times_.end());
    median_us.set_value(std::chrono::duration<double, std::micro>(times_[calls / 2]).count());
  }

  void on(actor_address /*from*/, message::load /*order*/) override {}
  void on(actor_address /*from*/, message::bucket_values /*reply*/) override {}
  void on(actor_address /*from*/, message::pulled_rows /*reply*/) override {}
  void on(actor_address /*from*/, message::release /*released*/) override {}
  void on(actor_address /*from*/, message::permit /*allowed*/) override {}

  bool recover_from(const error& cause) override {
    median_us.set_exception(std::make_exception_ptr(cause));
    return false;
  }

  std::promise<double> median_us;

 private:
  void call() {
    began_ = context().now();
    context().offload(
        compute_thread_, [] {},
        [this] {
          const std::array values{1.0F, static_cast<float>((rank_ + 1) * times_.size())};
          post(collective_at{rank_},
               message::collective_call{
                   {0, times_.size(), 0}, {.count = values.size()}, pool_.copy_of<float>(values)});
        });
  }

  std::uint32_t rank_;
  executor& compute_thread_;
  buffer_pool pool_;
  duration began_{};
  std::vector<duration> times_;
};

/// Runs one rank, and ends its process. Rank 0 leaves its figure in `result`.
int time_allreduce(threading model, node_index rank, listener& socket, double& result) {
  const cluster_spec cluster{.nodes = {{"first"}, {"second"}}};
  node_system system(model);
  thread_executors threads(system.loop());
  const auto home = std::make_shared<node>(system.actors(), cluster, rank);
  const auto links = link_broker::start(
      system.actors(), {.cluster = cluster,
                        .here = rank,
                        .read_folder_id = [] { return ""; },
                        .deliver =
                            [&](envelope mail) {
                              if (std::holds_alternative<message::link_opened>(mail.body))
                                mail = {1, mail.from, worker_at{rank}, message::run{}};
                              home->deliver_here(std::move(mail));
                            }});
  home->use_links(links);
  home->route_by({{0, 1}, {}});
  const auto logic = std::make_shared<caller>(rank, threads.compute_thread(0));
  auto median_us = logic->median_us.get_future();
  home->spawn(collective_at{rank},
              std::make_shared<collective>(1, neighbours_of(rank, 2), std::nullopt));
  home->spawn(worker_at{rank}, logic);
  if (rank == 0)
    links->listen(std::move(socket));
  else
    links->dial(0, socket.bound());
  // Rank 0 has its last sum before rank 1 does, but need not wait: the supervisor ends rank 1.
  std::_Exit(exit_status_of([&] {
    const double figure = median_us.get();
    if (rank == 0)
      result = figure;
    return 0;
  }));
}

void run_two(const std::function<int(node_index)>& body) {
  const supervision_result result =
      supervise_nodes({{{"rank 0", [&](std::uint32_t) { return body(0); }},
                        {"rank 1", [&](std::uint32_t) { return body(1); }}},
                       0,
                       std::chrono::minutes(1),
                       [] { return false; }});
  if (result.status != 0)
    throw failure("a run failed with status {}", result.status);
}

double allreduce_us(threading model) {
  listener socket({"127.0.0.1", 0}, "first");
  static auto* const result = static_cast<double*>(
      ::mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  run_two([&](node_index rank) { return time_allreduce(model, rank, socket, *result); });
  return *result;
}

double samples_per_second(threading model, const std::shared_ptr<const prepared_job>& job) {
  const auto out =
      std::filesystem::temp_directory_path() / fmt::format("troupe-threading-{}", ::getpid());
  run_lock(out).label(job->identity, true);
  std::array sockets{listener({"127.0.0.1", 0}, "first"), listener({"127.0.0.1", 0}, "second")};
  run_two([&](node_index index) -> int {
    const node_setup setup{job, out, index, sockets[index].bound(), sockets[0].bound()};
    node_system system(model);
    const running_node running(system.actors(), system.loop(), setup, std::move(sockets[index]));
    std::_Exit(running.wait().how == ending::finished ? 0 : 1);
  });
  const double speed = read_summary(out).value().samples_per_second();
  std::filesystem::remove_all(out);
  return speed;
}

std::string spread(std::vector<double> figures) {
  if (figures.empty())
    return "-";
  std::sort(figures.begin(), figures.end());
  return fmt::format("{:.0f} ({:.0f} to {:.0f})", figures[figures.size() / 2], figures.front(),
                     figures.back());
}

int compare(const char* job_file) {
  constexpr std::array names = {"Shared loop", "CAF `sharing`", "CAF `stealing`"};
  set_log_level(log_level::warning);
  std::shared_ptr<const prepared_job> job;
  if (job_file != nullptr)
    job = std::make_shared<prepared_job>(
        load_job(job_file, {{}, {"cluster.nodes=2", "train.epochs=1"}}));
  std::array<std::vector<double>, names.size()> latencies;
  std::array<std::vector<double>, names.size()> speeds;
  for (std::size_t run = 0; run < repeats * names.size(); ++run) {
    const std::size_t model = run % names.size();
    latencies[model].push_back(allreduce_us(static_cast<threading>(model)));
    if (job)
      speeds[model].push_back(samples_per_second(static_cast<threading>(model), job));
  }
  fmt::print("| Threading | 8-byte allreduce, µs | Training, samples/s |\n|---|--:|--:|\n");
  for (std::size_t model = 0; model < names.size(); ++model)
    fmt::print("| {} | {} | {} |\n", names[model], spread(latencies[model]), spread(speeds[model]));
  return 0;
}

}  // namespace
}  // namespace troupe::internal

int main(int argc, char** argv) {
  return troupe::internal::exit_status_of(
      [&] { return troupe::internal::compare(argc > 1 ? argv[1] : nullptr); });
}
