// Builds a job with a layer, an optimizer and a worker algorithm of its own, runs it in this
// process, and loads its model. The job file gives the rest, and its data must be IDX:
//
//   own_parts config/examples/fashion-mlp.json runs/own train.epochs=2

#include <algorithm>
#include <iostream>
#include <troupe/troupe.hpp>

namespace {

/// A rectifier that learns each unit's slope below zero.
class prelu final : public troupe::layer {
 public:
  prelu(troupe::option_reader& options, const std::vector<shape>& inputs)
      : first_slope_(static_cast<float>(options.number("slope", {0, 1}, 0.25))),
        shape_(inputs.front()) {
    if (inputs.size() != 1 || shape_.size() != 1)
      throw options.refuse("inputs", "prelu takes one input, of flat rows");
  }

  shape output_shape() const override { return shape_; }
  std::vector<parameter> parameters() const override { return {{"weight", shape_, first_slope_}}; }

  void forward(const pass& rows) override {
    const std::span<const float> slopes = rows.values[0];
    for (std::size_t at = 0; at < rows.output.size(); ++at) {
      const float input = rows.inputs[0][at];
      rows.output[at] = input > 0 ? input : input * slopes[at % slopes.size()];
    }
  }

  void backward(const pass& rows, const gradients& of) override {
    const std::span<const float> slopes = rows.values[0];
    for (std::size_t at = 0; at < of.output.size(); ++at) {
      const float input = rows.inputs[0][at];
      const std::size_t unit = at % slopes.size();
      of.inputs[0][at] = of.output[at] * (input > 0 ? 1 : slopes[unit]);
      of.values[0][unit] += of.output[at] * std::min(input, 0.0F);
    }
  }

 private:
  float first_slope_;
  shape shape_;
};

/// Steps a fixed distance against the sign of the gradient's running average.
class signum final : public troupe::optimizer {
 public:
  explicit signum(troupe::option_reader& options)
      : rate_(options.number("lr", {0, 1})),
        momentum_(static_cast<float>(options.number("momentum", {0, 1}, 0.9))) {}

  std::vector<std::string> state_names() const override { return {"average"}; }

  void apply(const update& step) const override {
    const auto rate = static_cast<float>(rate_ * step.rate_scale);
    for (std::size_t at = 0; at < step.values.size(); ++at) {
      float& average = step.state[0][at];
      average = momentum_ * average + (1 - momentum_) * step.gradient[at];
      step.values[at] -= average > 0 ? rate : average < 0 ? -rate : 0;
    }
  }

 private:
  double rate_;
  float momentum_;
};

/// Learns from each batch twice: as it is, and with its images dimmed.
class two_exposures final : public troupe::worker_algorithm {
 public:
  explicit two_exposures(troupe::option_reader& options)
      : brightness_(static_cast<float>(options.number("brightness", {0, 1}, 0.5))) {}

  void train(troupe::training_step& step) override {
    step.forward();
    step.backward(0.5F);
    for (float& pixel : step.source("image"))
      pixel *= brightness_;
    step.forward();
    step.backward(0.5F);
  }

 private:
  float brightness_;
};

void register_parts() {
  troupe::register_layer("prelu", [](troupe::option_reader& options, const auto& inputs) {
    return std::make_unique<prelu>(options, inputs);
  });
  troupe::register_optimizer(
      "signum", [](troupe::option_reader& options) { return std::make_unique<signum>(options); });
  troupe::register_worker_algorithm("two_exposures", [](troupe::option_reader& options) {
    return std::make_unique<two_exposures>(options);
  });
}

troupe::job build_job(std::string_view file, std::span<const std::string_view> settings) {
  troupe::job job = troupe::job::load(file);
  job.set("model", R"({"loss": "cross_entropy"})")
      .add_layer(R"({"type": "flatten"})")
      .add_layer(R"({"name": "hidden", "type": "linear", "units": 128})")
      .add_layer(R"({"name": "bend", "type": "prelu", "slope": 0.1})")
      .add_layer(R"({"name": "logits", "type": "linear", "units": 10})")
      .set("train.optimizer", R"({"type": "signum", "lr": 0.001})")
      .set("train.algorithm.type", "two_exposures")
      .set("train.algorithm.brightness", 0.7);
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.find('=');
    job.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return job;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const auto lacks_value = [](std::string_view text) { return text.find('=') == text.npos; };
  if (arguments.size() < 2 || std::any_of(arguments.begin() + 2, arguments.end(), lacks_value)) {
    std::cerr << "usage: own_parts JOB OUT [KEY=VALUE...]\n";
    return 2;
  }
  try {
    register_parts();
    const troupe::job_summary summary =
        build_job(arguments[0], std::span(arguments).subspan(2)).run(arguments[1]);
    std::cout << "finished " << summary.steps << " steps\n";
    for (const auto& [name, value] : summary.test)
      std::cout << "test " << name << ' ' << value << '\n';
    // Only a program that has registered prelu can load this model.
    std::cout << "the model tells " << troupe::model::load(arguments[1]).classes().size()
              << " classes apart\n";
  } catch (const troupe::error& cause) {
    std::cerr << cause.what() << '\n';
    return static_cast<int>(cause.kind());
  }
}
