// Builds and runs jobs as a user's program would. Internal code only writes the data.

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <future>
#include <troupe/troupe.hpp>

#include "actors/runtime/links/listener.hpp"
#include "tests/support/idx_files.hpp"
#include "tests/support/scratch.hpp"

namespace {

using testing::HasSubstr;
using testing::StartsWith;
using troupe::error_kind;
using troupe::option_reader;
using troupe::internal::contents_of;
using troupe::internal::error_from;

/// Mixes channels as conv2d does with a kernel of 1, in PyTorch's layout.
class mix_channels final : public troupe::layer {
 public:
  mix_channels(option_reader& options, const shape& input)
      : from_(input[0]),
        to_(options.integer("channels", {1, 8})),
        pixels_(input[1] * input[2]),
        output_{static_cast<std::int64_t>(to_), input[1], input[2]},
        name_(options.text("tensor", "weight")) {}

  shape output_shape() const override { return output_; }

  std::vector<parameter> parameters() const override {
    const auto fan_in = static_cast<std::int64_t>(from_);
    return {{name_, {output_[0], fan_in, 1, 1}, 0, static_cast<float>(1 / std::sqrt(fan_in))}};
  }

  void forward(const pass& rows) override {
    std::ranges::fill(rows.output, 0.0F);
    each_product(rows, [&](std::size_t in, std::size_t weight, std::size_t out) {
      rows.output[out] += rows.inputs[0][in] * rows.values[0][weight];
    });
  }

  void backward(const pass& rows, const gradients& of) override {
    each_product(rows, [&](std::size_t in, std::size_t weight, std::size_t out) {
      of.inputs[0][in] += of.output[out] * rows.values[0][weight];
      of.values[0][weight] += of.output[out] * rows.inputs[0][in];
    });
  }

 private:
  template <class Action>
  void each_product(const pass& rows, Action action) const {
    for (std::size_t out = 0; out < rows.output.size(); ++out) {
      const std::size_t row = out / pixels_ / to_;
      for (std::size_t from = 0; from < from_; ++from)
        action((row * from_ + from) * pixels_ + out % pixels_, out / pixels_ % to_ * from_ + from,
               out);
    }
  }

  std::size_t from_;
  std::size_t to_;
  std::size_t pixels_;
  shape output_;
  std::string name_;
};

/// SGD with a momentum of a half.
class heavy_ball final : public troupe::optimizer {
 public:
  explicit heavy_ball(option_reader& options)
      : rate_(options.number("lr", {0, 1})), state_(options.text("state", "speed")) {}

  std::vector<std::string> state_names() const override { return {state_}; }

  void apply(const update& step) const override {
    for (std::size_t at = 0; at < step.values.size(); ++at) {
      step.state[0][at] = step.state[0][at] / 2 + step.gradient[at];
      step.values[at] -= static_cast<float>(rate_ * step.rate_scale) * step.state[0][at];
    }
  }

 private:
  double rate_;
  std::string state_;
};

/// Does whatever the running test has put here.
std::function<void(troupe::training_step&)> script;

class scripted final : public troupe::worker_algorithm {
  void train(troupe::training_step& step) override { script(step); }
};

/// Back-propagation in two unequal parts, with a weight decay of 0.1.
void decay_by_hand(troupe::training_step& step) {
  step.forward();
  step.backward(0.25F);
  step.forward();
  EXPECT_EQ(step.output().size(), step.rows() * 4);
  for (float& slope : step.output_gradient())
    slope *= 0.75F;
  step.backward();
  const auto share = static_cast<float>(static_cast<double>(step.rows()) / step.batch_weight());
  for (const std::string& name : step.parameter_names()) {
    for (std::size_t at = 0; at < step.values(name).size(); ++at)
      step.gradient(name)[at] += 0.1F * share * step.values(name)[at];
  }
}

class own_job : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    static std::once_flag once;
    std::call_once(once, [] {
      troupe::register_layer("mix", [](option_reader& options, const auto& inputs) {
        return std::make_unique<mix_channels>(options, inputs[0]);
      });
      troupe::register_optimizer("heavy_ball", [](option_reader& options) {
        return std::make_unique<heavy_ball>(options);
      });
      troupe::register_worker_algorithm("scripted", [](option_reader& options) {
        return options.choice("mood", {"willing", "absent"}, "willing") == "willing"
                   ? std::make_unique<scripted>()
                   : nullptr;
      });
    });
  }

  own_job() { script = decay_by_hand; }

  /// The last batch of an epoch leaves one of the three Workers without rows.
  troupe::job job_with(std::string_view mixer) const {
    const auto data = [&](const std::string& name, std::uint32_t rows) {
      return troupe::internal::write_idx_pair(folder.path(), name, rows, 3, 4, 4, rows).json();
    };
    troupe::job made;
    made.set("cluster", R"({"nodes": 2, "workers": 3})").set("data.format", "idx");
    made.set("data.train", data("train", 50)).set("data.test", data("test", 20));
    made.add_layer(fmt::format(R"({{"name": "a", "channels": 3, {}}})", mixer));
    made.add_layer(fmt::format(R"({{"name": "b", "channels": 2, {}}})", mixer));
    made.add_layer(R"({"type": "flatten"})").add_layer(R"({"type": "linear", "units": 4})");
    made.set("model.loss", "cross_entropy").set("train.steps", 30).set("train.batch_size", 16);
    made.set("train.schedule", R"({"type": "exponential", "period": 20})");
    return made.set("train.optimizer.lr", 0.5).set("train.shuffle", true);
  }

  troupe::job with_built_in_parts() const {
    return job_with(R"("type": "conv2d", "kernel": 1, "bias": false)")
        .set("train.optimizer.type", "sgd")
        .set("train.optimizer.momentum", 0.5)
        .set("train.optimizer.weight_decay", 0.1);
  }

  troupe::job with_own_parts() const {
    return job_with(R"("type": "mix")")
        .set("train.optimizer.type", "heavy_ball")
        .set("train.algorithm.type", "scripted");
  }

  std::string model_in(std::string_view run) const {
    return contents_of(folder / run / "model.safetensors");
  }

  troupe::internal::scratch_folder folder;
};

TEST_F(own_job, own_parts_agree_with_the_built_in_ones_that_they_imitate) {
  const troupe::job_summary theirs = with_built_in_parts().run(folder / "theirs");
  const troupe::job_summary ours = with_own_parts().run(folder / "ours");
  EXPECT_TRUE(ours.finished);
  EXPECT_EQ(ours.steps, 30);
  EXPECT_EQ(ours.samples, 7 * 50 + 32);
  EXPECT_EQ(ours.test.at("rows"), 20);
  EXPECT_GT(ours.test.at("accuracy"), 0.8);
  EXPECT_NEAR(ours.test.at("loss"), theirs.test.at("loss"), 1e-4);
  const std::vector<std::uint8_t> image{0, 200, 30, 255, 9, 9, 140, 77, 210, 5, 60, 180};
  EXPECT_THAT(troupe::model::load(folder / "ours").predict({.image = image}),
              testing::Pointwise(testing::FloatNear(1e-4F),
                                 troupe::model::load(folder / "theirs").predict({.image = image})));
}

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
  EXPECT_EQ(heard.rbegin()[1].sum("troupe_job_status", {{"status", "running"}}), 1);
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
  job.set("cluster.tracker",
          fmt::format("127.0.0.1:{}",
                      troupe::internal::listener({"127.0.0.1", 0}, "test").bound().port));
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

TEST_F(own_job, mistakes_in_a_step_end_the_job_with_their_cause) {
  const auto run = [&] { with_own_parts().run(folder / "run", {.fresh = true}); };
  script = [](troupe::training_step& step) { step.gradient("a.wieght"); };
  EXPECT_THAT(error_from(run), HasSubstr(R"(no parameter "a.wieght"; did you mean "a.weight"?)"));
  script = [](troupe::training_step& step) { step.backward(); };
  EXPECT_THAT(error_from(run, error_kind::failure), HasSubstr("needs a call of forward"));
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
