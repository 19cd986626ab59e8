#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <troupe/option_reader.hpp>
#include <vector>

namespace troupe {

/// One Worker's part of one training step. Troupe implements it, and may add members. It and its
/// spans last until `worker_algorithm::train` returns. An unknown name throws `troupe::error`.
class training_step {
 public:
  /// The batch's number, from 0 through all epochs.
  virtual std::uint64_t number() const = 0;

  /// For drawing random numbers: it follows from the job's seed and `number()`.
  virtual std::uint64_t seed() const = 0;

  /// How many rows this Worker has, at least 1, and the place of the first within the whole batch.
  virtual std::size_t rows() const = 0;
  virtual std::size_t first_row() const = 0;

  /// The weight of the whole batch, over all Workers, by which the loss is divided.
  virtual double batch_weight() const = 0;

  /// The rows, which may be changed before a `forward`. A source, such as `image`, is row-major.
  virtual std::span<float> source(std::string_view name) = 0;
  virtual std::span<float> labels() = 0;
  virtual std::span<float> weights() = 0;

  /// As in the model file, such as `fc1.weight`.
  virtual const std::vector<std::string>& parameter_names() const = 0;
  virtual std::span<const float> values(std::string_view parameter) const = 0;

  /// It starts as zeros. The optimizer gets the sum of what all Workers leave here.
  virtual std::span<float> gradient(std::string_view parameter) = 0;

  /// Runs the layers and the loss, and returns these rows' part of the batch's mean loss. The
  /// step's metrics are those of its first call.
  virtual double forward() = 0;

  /// For a loss of your own, between `forward` and `backward`: the last layer's output, and the
  /// gradient that `backward` starts from, which may be changed. Both need that layer's rows flat.
  virtual std::span<const float> output() = 0;
  virtual std::span<float> output_gradient() = 0;

  /// Adds `scale` times the gradient of the last `forward`'s result to each parameter's. Each call
  /// needs a `forward` of its own.
  virtual void backward(float scale = 1) = 0;

 protected:
  ~training_step() = default;
};

/// A program's own way from a batch to its gradients. Each Worker has its own instance, which one
/// thread uses at a time. Troupe fetches the values, sends the gradients, and evaluates the model.
///
/// Whatever it remembers from one step to the next is lost in a recovery.
class worker_algorithm {
 public:
  virtual ~worker_algorithm() = default;

  /// Back-propagation is `step.forward(); step.backward();`. A Worker without rows is not called.
  virtual void train(training_step& step) = 0;
};

/// Reads an algorithm's options, and makes it. It is called many times, from any thread.
using worker_algorithm_maker =
    std::function<std::unique_ptr<worker_algorithm>(option_reader& options)>;

/// Lets jobs in this process use `{"type": name}` as `train.algorithm`. Refuses a name that is
/// taken.
void register_worker_algorithm(const std::string& name, worker_algorithm_maker make);

}  // namespace troupe
