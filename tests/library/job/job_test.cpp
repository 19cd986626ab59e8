// Builds and runs jobs as a user's program would. Internal code only writes the data.

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <future>
#include <troupe/troupe.hpp>

#include "tests/library/extensions/own_job.hpp"
#include "tests/support/reserved_port.hpp"

namespace user_program {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST_F(own_job, it_stops_resumes_and_starts_over_and_leaves_signals_to_the_program) {
  std::stop_source stopper;
  std::atomic<int> open_to_signals = 0;
  script = [&](troupe::training_step& step) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    open_to_signals += 1 - sigismember(&blocked, SIGINT);
    if (step.number() == 5)
      stopper.request_stop();
    decay_by_hand(step);
  };
  troupe::job job = with_own_parts().set("train.steps", 1'000'000'000);
  const troupe::job_summary stopped = job.run(folder / "run", {.stop = stopper.get_token()});
  EXPECT_FALSE(stopped.finished);
  EXPECT_GT(stopped.steps, 5);
  EXPECT_EQ(open_to_signals, 0);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGINT), 0);
  EXPECT_FALSE(job.run(folder / "early", {.stop = stopper.get_token()}).finished);

  job.set("train.steps", stopped.steps + 10).run(folder / "run");
  job.set("cluster.nodes", 1).run(folder / "whole");
  EXPECT_EQ(model_in("run"), model_in("whole"));

  script = [](troupe::training_step&) { throw std::runtime_error("it ran again"); };
  EXPECT_EQ(job.run(folder / "run").steps, stopped.steps + 10);
  EXPECT_THAT(error_from([&] { job.run(folder / "run", {.fresh = true}); }, error_kind::failure),
              HasSubstr("train.algorithm (scripted): threw: it ran again"));
  EXPECT_THAT(error_from([&] { job.set("train.optimizer.state", "other").run(folder / "whole"); }),
              HasSubstr("train.optimizer.state"));
}

TEST_F(own_job, the_program_hears_its_telemetry_and_keeps_its_signal_handlers) {
  std::vector<troupe::telemetry_snapshot> heard;
  std::stop_source stopper;
  const auto hear = [&](const troupe::telemetry_snapshot& seen) {
    heard.push_back(seen);
    if (seen.sum("troupe_job_step") > 0)
      stopper.request_stop();
  };
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  troupe::job job = with_own_parts().set("train.steps", 1'000'000'000);
  const auto steps =
      job.run(folder / "run", {.stop = stopper.get_token(), .on_telemetry = hear}).steps;
  EXPECT_EQ(std::signal(SIGPIPE, earlier), SIG_DFL);
  ASSERT_GE(heard.size(), 2);
  // Stopping may take long enough to be heard, so the snapshot that caused it is sought.
  const auto under_way =
      std::ranges::find_if(heard, [](const auto& seen) { return seen.sum("troupe_job_step") > 0; });
  ASSERT_TRUE(under_way != heard.end());
  EXPECT_EQ(under_way->sum("troupe_job_status", {{"status", "running"}}), 1);
  EXPECT_EQ(heard.back().sum("troupe_job_status", {{"status", "stopped"}}), 1);
  EXPECT_THAT(heard.back().url(), StartsWith("http://127.0.0.1:"));

  // The second run finds the job finished.
  job.set("train.steps", steps + 10);
  for (int run = 0; run < 2; ++run) {
    job.run(folder / "run", {.on_telemetry = hear});
    EXPECT_EQ(heard.back().sum("troupe_job_status", {{"status", "finished"}}), 1);
    EXPECT_EQ(heard.back().sum("troupe_job_step"), steps + 10);
  }
  job.set("telemetry.enabled", false);
  EXPECT_THAT(error_from([&] { job.run(folder / "run", {.on_telemetry = hear}); }),
              HasSubstr("needs telemetry.enabled"));
}

TEST_F(own_job, each_step_sends_the_parameters_twice_round_the_ring) {
  std::optional<troupe::telemetry_snapshot> last;
  with_own_parts()
      .set("cluster.exchange", "allreduce")
      .run(folder / "run", {.on_telemetry = [&](const auto& seen) { last = seen; }});
  constexpr int bytes = 4 * (3 + 3 * 2 + 2 * 12 * 4 + 4);
  EXPECT_EQ(last.value().sum("troupe_actor_sent_bytes_total",
                             {{"role", "collective"}, {"type", "chunk"}}),
            (1 + 30 * 2) * (3 - 1) * bytes)
      << "the first values go round once, too";
}

TEST_F(own_job, named_nodes_find_each_other) {
  troupe::job job = with_own_parts();
  job.run(folder / "together");
  const troupe::internal::reserved_port port;
  job.set("cluster.tracker", fmt::format("127.0.0.1:{}", port.number()));
  auto other = std::async(std::launch::async, [&] { return job.run(folder / "apart", {"node1"}); });
  EXPECT_EQ(job.run(folder / "apart", {"node0"}).steps, 30);
  EXPECT_EQ(other.get().steps, 30);
  EXPECT_EQ(model_in("apart"), model_in("together"));
}

TEST_F(own_job, mistakes_in_a_job_name_their_keys) {
  const std::vector<std::array<std::string, 3>> cases{
      {"model.layers[0].type", "mux",
       R"(model.layers[0].type: unknown value "mux"; did you mean "mix"?)"},
      {"model.layers[1].tensr", "x",
       R"(model.layers[1].tensr: unknown key; did you mean "tensor"?)"},
      {"model.layers[1].channels", "9", "model.layers[1].channels: "},
      {"model.layers[1].tensor", "a.b", "model.layers[1] (mix): its parameter \"a.b\" needs"},
      {"model.layers[1]", R"({"type": "batch_norm"})",
       "train.algorithm.type: scripted cannot train"},
      {"train.optimizer.lr", "null", "train.optimizer.lr: "},
      {"train.optimizer.state", "values", "train.optimizer (heavy_ball): its state \"values\""},
      {"train.algorithm.mod", "1", R"(train.algorithm.mod: unknown key; did you mean "mood"?)"},
      {"train.algorithm.mood", "absent", "train.algorithm (scripted): its maker returned null"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(error_from([&] { with_own_parts().set(each[0], each[1]).run(folder / "run"); }),
                StartsWith(each[2]));
  }
  troupe::job job = with_own_parts();
  const std::vector<std::pair<std::function<void()>, std::string>> calls{
      {[&] { job.run(folder / "run", {"node7"}); }, "run_options.node: the job has no node"},
      {[&] {
         job.run(folder / "run", {"node0", true});
       },
       "run_options.fresh cannot"},
      {[&] { job.add_layer("{\"type\":"); }, "model.layers[4]:1:"},
      {[&] { job.add_layer("[]"); }, "model.layers[4]: expected an object"},
      {[&] { job.set("train.steps.more", 1); }, "train.steps is 30"},
      {[&] { troupe::job::load(folder.write("job.json", "{\n,}")); }, "job.json:2:"},
      {[] { troupe::register_layer("rbm", [](auto&, auto&) { return nullptr; }); }, "is taken"},
      {[] { troupe::register_optimizer("sgd", [](auto&) { return nullptr; }); }, "is taken"},
      {[] { troupe::register_worker_algorithm("scripted", [](auto&) { return nullptr; }); },
       "is taken"},
      {[] { troupe::register_layer("empty", nullptr); }, "a function"},
  };
  for (const auto& call : calls)
    EXPECT_THAT(error_from(call.first), HasSubstr(call.second));
  EXPECT_FALSE(std::filesystem::exists(folder / "run"));
  EXPECT_TRUE(job.run(folder / "run").finished);
}

TEST_F(own_job, paths_start_from_the_job_file) {
  troupe::internal::write_idx_pair(folder.path(), "near", 8, 2, 2, 2, 1);
  const auto file = folder.write("job.json", R"({  // It needs no labels.
      "data": {"format": "idx", "train": {"images": "near-images.idx"}},
      "model": {"layers": [{"type": "flatten"}], "loss": "mse", "target": "image"},
      "train": {"epochs": 2, "batch_size": 4, "optimizer": {"type": "sgd"}}})");
  troupe::job job = troupe::job::load(file).add_layer(R"({"type": "linear", "units": 4})");
  EXPECT_EQ(job.run(folder / "run").steps, 4);
  EXPECT_THAT(troupe::model::load(folder / "run").outputs(),
              testing::ElementsAre("prediction_0", "prediction_1", "prediction_2", "prediction_3"));
}

}  // namespace
}  // namespace user_program
