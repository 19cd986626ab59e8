#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <troupe/option_reader.hpp>
#include <vector>

namespace troupe {

/// A layer of the program's own. Each Worker and each scoring thread has its own instance, which
/// one thread uses at a time. Later releases may add members to the structs.
///
/// Whatever it remembers from one batch to the next is lost in a recovery, so a job is repeatable
/// only if results follow from the options and the `pass` alone.
class layer {
 public:
  /// Dimensions in PyTorch's order. A row's has none for the batch, as in [channels, height,
  /// width].
  using shape = std::vector<std::int64_t>;

  struct parameter {
    /// It is saved as `LAYER.NAME`.
    std::string name;
    shape dimensions;
    /// Unless the job says otherwise, first values are uniform within the centre ± the bound.
    float initial_centre = 0;
    float initial_bound = 0;
  };

  /// One Worker's rows of one batch. Every tensor is row-major, with its rows one after another.
  struct pass {
    /// At least 1.
    std::size_t rows = 0;
    bool training = false;
    /// For drawing random numbers in training: a seed that follows from the job's, the layer's name
    /// and the step, and the place of the first row within the whole batch.
    std::uint64_t seed = 0;
    std::size_t first_row = 0;

    std::vector<std::span<const float>> inputs;
    /// One for each of `parameters()`.
    std::vector<std::span<const float>> values;
    std::span<float> output;
  };

  /// The gradients of the loss, each laid out as its tensor in the `pass`.
  struct gradients {
    std::span<const float> output;
    /// These start as zeros.
    std::vector<std::span<float>> inputs;
    std::vector<std::span<float>> values;
  };

  virtual ~layer() = default;

  /// Of one row.
  virtual shape output_shape() const = 0;
  virtual std::vector<parameter> parameters() const { return {}; }

  /// Writes all of `rows.output`.
  virtual void forward(const pass& rows) = 0;

  /// Follows `forward` on the same rows, whose output it may read.
  virtual void backward(const pass& rows, const gradients& slopes) = 0;
};

/// Reads a layer's options, checks the shapes of a row of each input, and makes the layer. It is
/// called many times, from any thread, and must give the same layer each time.
using layer_maker = std::function<std::unique_ptr<layer>(option_reader& options,
                                                         const std::vector<layer::shape>& inputs)>;

/// Lets jobs and models in this process use `{"type": name}`. Refuses a name that is taken.
void register_layer(const std::string& name, layer_maker make);

}  // namespace troupe
