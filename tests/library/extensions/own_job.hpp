#pragma once

// A layer, an optimizer and a worker algorithm as a user's program would write them, and a job that
// uses all three. Internal code only writes the data.

#include <cmath>
#include <functional>
#include <mutex>
#include <troupe/troupe.hpp>

#include "tests/support/idx_files.hpp"
#include "tests/support/scratch.hpp"

namespace user_program {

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
inline std::function<void(troupe::training_step&)> script;

class scripted final : public troupe::worker_algorithm {
  void train(troupe::training_step& step) override { script(step); }
};

/// Back-propagation in two unequal parts, with a weight decay of 0.1.
inline void decay_by_hand(troupe::training_step& step) {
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

}  // namespace user_program
