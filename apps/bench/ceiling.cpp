// Prints how many samples a second one thread would train if a step were only the matrix products
// and convolutions of a job's layers, on one Worker's rows, and the visits to its tables' rows.

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "apps/launcher/exit_status.hpp"
#include "learning/base/prefetch.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/job/prepared_job.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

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
    taken = seconds_of([&] {
      instance->forward(pass);
      instance->backward(pass);
    });
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

/// The distinct keys of each batch of an epoch, numbered as they first come.
struct numbered_epoch {
  std::vector<std::vector<std::uint32_t>> batches;
  std::size_t keys = 0;
};

numbered_epoch number_epoch(const prepared_job& job) {
  const std::uint32_t batch_size = job.spec.train.batch_size;
  batch_reader reader(job.data.train, {batch_size}, 0, 1);
  batch rows{.wanted_features = job.model->wanted_features};
  struct known_key {
    std::uint32_t number;
    std::uint32_t next_step = 0;
  };
  absl::flat_hash_map<std::uint64_t, known_key> known;
  numbered_epoch epoch;
  for (std::uint32_t step = 0; step < batches_per_epoch(job.data.train->rows(), batch_size);
       ++step) {
    reader.read(step, rows);
    std::vector<std::uint32_t>& distinct = epoch.batches.emplace_back();
    for (const key_rows& source : rows.keys) {
      for (const key_entry& entry : source.entries) {
        const known_key fresh{static_cast<std::uint32_t>(known.size())};
        known_key& key = known.try_emplace(entry.key, fresh).first->second;
        if (std::exchange(key.next_step, step + 1) <= step)
          distinct.push_back(key.number);
      }
    }
  }
  epoch.keys = known.size();
  return epoch;
}

/// Calls `visit(place, record)` for each of these rows, having asked for its memory ahead.
template <class Visit>
void visit_rows(std::span<const std::uint32_t> rows, std::span<float> table, std::size_t words,
                const Visit& visit) {
  constexpr std::size_t ahead = 16;
  for (std::size_t place = 0; place < rows.size(); ++place) {
    if (place + ahead < rows.size())
      prefetch(&table[rows[place + ahead] * words], words * sizeof(float));
    visit(place, &table[rows[place] * words]);
  }
}

/// An epoch in which each step reads its distinct keys' values once, and then adds to those and to
/// their state. One flat array holds all tables, and no key is searched for or computed with.
double table_seconds(const prepared_job& job) {
  std::size_t values = 0;
  std::size_t words = 0;
  for (const table_settings& table : job.tables) {
    values += table.dim;
    words += table.dim * (1 + table.rule->state_names().size());
  }
  const numbered_epoch epoch = number_epoch(job);
  buffer<float> memory;
  const std::span<float> table = memory.room_for(epoch.keys * words);
  std::ranges::fill(table, 0.0F);
  std::vector<float> pulled;
  return seconds_of([&] {
    for (const std::vector<std::uint32_t>& rows : epoch.batches) {
      pulled.resize(rows.size() * values + words);
      visit_rows(rows, table, words, [&](std::size_t place, const float* record) {
        std::copy_n(record, values, &pulled[place * values]);
      });
      visit_rows(rows, table, words, [&](std::size_t place, float* record) {
        for (std::size_t word = 0; word < words; ++word)
          record[word] += pulled[place * values + word];
      });
    }
  });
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
  seconds /= static_cast<double>(rows);
  if (!job.tables.empty())
    seconds += table_seconds(job) / static_cast<double>(job.data.train->rows());
  fmt::print("{}\n", 1 / seconds);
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
