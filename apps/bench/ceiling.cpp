// Prints how many samples a second one thread would train if a step were only the matrix products
// and convolutions of a job's layers, on one Worker's rows.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>

#include "apps/launcher/exit_status.hpp"
#include "learning/job/prepared_job.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// Of a forward and a backward pass, with everything in the cache that fits there.
double median_seconds(const graph& model, const graph_layer& node, std::size_t rows) {
  std::deque<buffer<float>> memory;
  const auto tensor = [&](std::size_t count) {
    const std::span<float> values = memory.emplace_back().room_for(count);
    for (std::size_t index = 0; index < count; ++index)
      values[index] = static_cast<float>(index * 7919 % 1000) / 1000 - 0.5F;
    return values;
  };
  const std::size_t number = node.input_numbers.front();
  const bool reads_source = number < model.sources.size();
  const std::size_t inputs =
      rows * element_count(reads_source ? model.sources[number].row_shape
                                        : model.layers[number - model.sources.size()].output);
  // A gradient is needed only if something before this layer learns.
  const bool is_first = std::none_of(model.layers.data(), &node, [](const graph_layer& earlier) {
    return !earlier.uses.empty() || earlier.table;
  });
  std::size_t parameters = 0;
  for (const layer_parameter& declared : node.traits.parameters)
    parameters += element_count(declared.dimensions);
  const std::size_t outputs = rows * element_count(node.output);
  const layer_pass pass{.rows = rows,
                        .inputs = {tensor(inputs)},
                        .values = tensor(parameters),
                        .output = tensor(outputs),
                        .output_gradient = tensor(outputs),
                        .input_gradients = {tensor(reads_source || is_first ? 0 : inputs)},
                        .gradients = tensor(parameters),
                        .training = true};
  const auto instance = node.make();
  std::vector<double> seconds(101);
  for (double& taken : seconds) {
    const auto start = std::chrono::steady_clock::now();
    instance->forward(pass);
    instance->backward(pass);
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

int print_ceiling(const char* file) {
  const prepared_job job(load_job(file, {}));
  const std::size_t rows = std::max(job.spec.train.batch_size / job.spec.cluster.workers, 1U);
  use_kernel_threads(1);
  double seconds = 0;
  for (const graph_layer& node : job.model->layers) {
    if (node.divides_features)
      seconds += median_seconds(*job.model, node, rows);
  }
  fmt::print("{}\n", static_cast<double>(rows) / seconds);
  return 0;
}

}  // namespace
}  // namespace troupe::internal

int main(int argc, char** argv) {
  using namespace troupe::internal;
  return exit_status_of([&] {
    if (argc != 2)
      throw bad_input("usage: ceiling_bench JOB");
    return print_ceiling(argv[1]);
  });
}
