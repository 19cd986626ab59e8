#include "apps/commands/memory_estimate.hpp"

#include <algorithm>

#include "learning/data/batch_reader.hpp"
#include "learning/net/memory_plan.hpp"
#include "learning/net/partition/connection.hpp"
#include "learning/plan/parameter_views.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

std::uint64_t groups_served(const cluster_spec& cluster) {
  return cluster.worker_groups / cluster.server_groups;
}

/// A Server has two versions of its slices, the shares of each group that it serves, and their
/// optimizer state twice while a checkpoint is being written. With several server groups it also
/// has a baseline and a change in flight, and the global value of the slices that it is master of.
/// `number` counts through all groups.
std::uint64_t memory_of_server(const prepared_job& job, std::uint32_t number) {
  const cluster_spec& cluster = job.spec.cluster;
  std::uint64_t elements = 0;
  for (const slice& part : job.layout.slices) {
    if (part.server != number % cluster.servers)
      continue;
    const std::size_t senders =
        std::min((cluster.nodes.size() + cluster.worker_groups - 1) / cluster.worker_groups,
                 job.layout.buckets[part.bucket].contributors.size());
    // The ring brings one sum, and factors are counted in place of the Workers' gradients.
    const std::uint64_t shares =
        job.layout.uses_ring || job.layout.buckets[part.bucket].factored ? 0 : senders;
    const std::uint64_t for_sync = cluster.server_groups == 1                      ? 0
                                   : part.master_group == number / cluster.servers ? 3
                                                                                   : 2;
    elements += part.elements.count * (2 + shares * groups_served(cluster) + for_sync +
                                       2 * job.update_rule->state_names().size());
  }
  return elements * sizeof(float);
}

}  // namespace

std::size_t full_batch_rows(const prepared_job& job) {
  return std::min<std::uint64_t>(job.spec.train.batch_size, job.data.train->rows());
}

// A Worker has two versions of the values and a gradient.
worker_memory memory_of_worker(const prepared_job& job, std::uint32_t rank) {
  worker_memory needed;
  for (const bucket& part : job.layout.buckets) {
    if (std::ranges::binary_search(part.contributors, rank))
      needed.parameters += part.count;
  }
  needed.parameter_bytes = 3 * needed.parameters * sizeof(float) +
                           parameter_views(*job.model, job.layout, rank).copied_bytes();
  const std::size_t rows = full_batch_rows(job);
  needed.activation_bytes = activation_bytes(*job.model, job.layout.parts, rank, rows);
  // A connection's buffers in flight are about as large as its output.
  for (const activation& made : job.layout.parts.activations) {
    if (made.kind == activation_kind::connection)
      needed.activation_bytes += tile_of(made, rank, rows).size() * sizeof(float);
  }
  return needed;
}

std::uint64_t pulled_bytes(const prepared_job& job) {
  const train_spec& train = job.spec.train;
  batch_reader reader(job.data.train, {train.batch_size, train.shuffle, train.seed}, 0, 1);
  batch first{.wanted_features = job.model->wanted_features};
  batch_keys keys(1);
  std::uint64_t bytes = 0;
  for (std::uint32_t index = 0; index < job.model->tables.size(); ++index) {
    const auto layers = readers_of(*job.model, index);
    const block_layout& blocks = job.layout.parts.of_layer(layers.front()).blocks;
    const std::vector<std::uint32_t> ranks = holders_of(blocks);
    reader.read(0, blocks[ranks.front()].rows.of(full_batch_rows(job)), first);
    // A key that several of the table's layers read is pulled once.
    std::vector<key_entry> entries;
    for (const auto layer : layers) {
      const source_place& place = job.model->places[job.model->layers[layer].input_numbers.front()];
      for (const key_entry& entry : first.keys[place.index].entries) {
        if (!place.fields || overlap(*place.fields, {entry.field, 1}).count > 0)
          entries.push_back(entry);
      }
    }
    keys.index(entries);
    const std::size_t row_bytes = job.model->tables[index].dim * sizeof(float);
    bytes += keys.keys().size() * row_bytes * ranks.size() / blocks.size();
  }
  return bytes;
}

std::uint64_t data_bytes(const prepared_job& job) {
  std::uint64_t bytes = 0;
  for (const auto& set : {job.data.train, job.data.validation, job.data.test})
    bytes += set ? set->resident_bytes() : 0;
  return bytes;
}

// Pulled rows are held three times beside a Worker and twice by the Servers.
std::uint64_t memory_of_node(const prepared_job& job, range workers, range servers,
                             std::uint64_t pulled) {
  const cluster_spec& cluster = job.spec.cluster;
  std::uint64_t bytes = 0;
  for (std::size_t worker = workers.first; worker < workers.end(); ++worker) {
    const worker_memory needed = memory_of_worker(job, worker % cluster.workers);
    bytes += needed.parameter_bytes + needed.activation_bytes + 3 * pulled;
    const bool reads_earlier_copy = cluster.share_parameters &&
                                    worker >= workers.first + cluster.workers &&
                                    worker / cluster.workers % groups_served(cluster) > 0;
    if (reads_earlier_copy)
      bytes -= 2 * needed.parameters * sizeof(float);
  }
  for (std::size_t server = servers.first; server < servers.end(); ++server)
    bytes += memory_of_server(job, server) +
             2 * pulled * groups_served(cluster) * cluster.workers / cluster.servers;
  return bytes + data_bytes(job);
}

}  // namespace troupe::internal
