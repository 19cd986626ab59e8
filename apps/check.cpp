#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "actors/links/node_addresses.hpp"
#include "actors/links/tls.hpp"
#include "actors/node/log.hpp"
#include "actors/tracker/dealing.hpp"
#include "apps/commands.hpp"
#include "apps/print_table.hpp"
#include "config/units.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/net/net.hpp"
#include "learning/plan/back_propagation.hpp"
#include "learning/prepared_job.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

/// Tries the addresses that must be this machine's. Others can be checked only where they run.
void check_addresses(const cluster_spec& cluster) {
  if (!cluster.tls.empty()) {
    const tls_context usable(cluster.tls);
  }
  const bool tracker_elsewhere = !is_loopback(cluster.nodes.front().where.host);
  for (node_index index = 0; index < cluster.nodes.size(); ++index) {
    const node_spec& entry = cluster.nodes[index];
    if (tracker_elsewhere && is_loopback(entry.where.host)) {
      log_warning(
          "node {} has no host of its own, so it must be started with --advertise or --node auto",
          entry.name);
      continue;
    }
    const node_addresses addresses = choose_addresses(cluster, index);
    if (is_loopback(addresses.listen.host))
      open_node_port(cluster, index, addresses);
  }
}

void print_data(const prepared_job& job) {
  text_table rows{{"set", "rows", "sources"}};
  for (const auto& [name, data] : {std::pair{"train", job.data.train},
                                   {"validation", job.data.validation},
                                   {"test", job.data.test}}) {
    if (!data)
      continue;
    std::vector<std::string> sources;
    for (const source& input : data->sources())
      sources.push_back(
          fmt::format("{}{}{}", input.name, input.kind == source_kind::keys ? " keys" : "",
                      input.row_shape.empty() ? "" : " " + format_shape(input.row_shape)));
    rows.push_back(
        {name, std::to_string(data->rows()), fmt::format("{}", fmt::join(sources, ", "))});
  }
  print_table("Data", rows);
}

void print_layers(const graph& model) {
  text_table rows{{"layer", "type", "inputs", "output", "parameters"}};
  for (const graph_layer& layer : model.layers) {
    std::vector<std::string> tensors;
    for (const std::size_t index : layer.parameters)
      tensors.push_back(model.parameters[index].name + " " +
                        format_shape(model.parameters[index].dimensions));
    if (layer.table)
      tensors.push_back(
          fmt::format("{}.values [keys, {}]", layer.name, model.tables[*layer.table].dim));
    rows.push_back({layer.name, layer.type, fmt::format("{}", fmt::join(layer.inputs, ", ")),
                    format_shape(layer.output),
                    tensors.empty() ? "-" : fmt::format("{}", fmt::join(tensors, ", "))});
  }
  print_table("Layers", rows);
}

void print_sparse_tables(const prepared_job& job) {
  if (job.tables.empty())
    return;
  text_table rows{{"table", "bytes a row", "cap"}};
  for (const table_settings& settings : job.tables)
    rows.push_back({settings.name, std::to_string(bytes_per_row(settings)),
                    settings.memory_cap_bytes == 0
                        ? "none"
                        : fmt::format("{}, about {} rows", format_size(settings.memory_cap_bytes),
                                      settings.memory_cap_bytes / bytes_per_row(settings))});
  print_table("Sparse tables: their rows are divided among the servers, beyond the memory below",
              rows);
  if (job.spec.cluster.servers > table_shards)
    log_warning("a table has {} shards, so some of the {} servers hold none", table_shards,
                job.spec.cluster.servers);
}

void print_plan(const prepared_job& job) {
  text_table rows{{"bucket", "elements", "slices", "tensors"}};
  for (const bucket& part : job.layout.buckets)
    rows.push_back({std::to_string(rows.size() - 1), std::to_string(part.count),
                    std::to_string(part.slices.count),
                    fmt::format("{} to {}", job.model->parameters[part.parameters.first].name,
                                job.model->parameters[part.parameters.end() - 1].name)});
  print_table(fmt::format("Plan: {} steps of {} rows, exchange {}", job.total_steps,
                          job.spec.train.batch_size, to_string(job.spec.cluster.exchange)),
              rows);
  text_table operations;
  for (const operation& task : training_operations(*job.model, job.layout))
    operations.push_back(
        {std::to_string(operations.size()), task.name,
         task.needs.empty() ? "at once" : fmt::format("after {}", fmt::join(task.needs, ", "))});
  print_table("A step", operations);
}

/// The numbers of the actors on `node`, which are dealt in runs.
range hosted(const std::vector<node_index>& hosts, node_index node) {
  return {static_cast<std::size_t>(std::find(hosts.begin(), hosts.end(), node) - hosts.begin()),
          static_cast<std::size_t>(std::count(hosts.begin(), hosts.end(), node))};
}

std::string format_numbers(range numbers) {
  if (numbers.count < 2)
    return numbers.count == 0 ? "-" : std::to_string(numbers.first);
  return fmt::format("{}-{}", numbers.first, numbers.end() - 1);
}

/// The table rows that one Worker pulls for the first batch.
std::uint64_t pulled_bytes(const prepared_job& job) {
  const train_spec& train = job.spec.train;
  batch first;
  batch_reader(job.data.train, {train.batch_size, train.shuffle, train.seed}, 0,
               job.spec.cluster.workers)
      .read(0, first);
  std::uint64_t bytes = 0;
  batch_keys keys(1);
  for (const table_spec& table : job.model->tables) {
    keys.index(first.keys[table.source].entries);
    bytes += keys.keys().size() * table.dim * sizeof(float);
  }
  return bytes;
}

/// A Worker has two versions of the values and a gradient. A Server has two versions of its slices,
/// their shares, and their optimizer state twice while a checkpoint is being written. Pulled rows
/// are held three times beside a Worker and twice by the Servers.
std::uint64_t memory_needed(const prepared_job& job, range workers, range servers,
                            std::uint64_t pulled) {
  const cluster_spec& cluster = job.spec.cluster;
  const std::uint64_t shares =
      cluster.exchange == exchange_kind::servers ? cluster.nodes.size() : 0;
  const std::uint64_t server_copies = 2 + shares + 2 * job.update_rule->state_names().size();
  std::uint64_t elements = 0;
  for (const slice& part : job.layout.slices)
    elements += part.elements.count *
                (3 * workers.count + (overlap(servers, {part.server, 1}).count * server_copies));
  const std::size_t rows = even_part(job.spec.train.batch_size, cluster.workers, 0).count;
  std::uint64_t bytes =
      elements * sizeof(float) + workers.count * activation_bytes(*job.model, rows);
  bytes += pulled * (3 * workers.count + 2 * servers.count * cluster.workers / cluster.servers);
  for (const auto& set : {job.data.train, job.data.validation, job.data.test})
    bytes += set ? set->resident_bytes() : 0;
  return bytes;
}

void print_placement(const prepared_job& job) {
  const cluster_spec& cluster = job.spec.cluster;
  std::vector<node_index> all(cluster.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  const placement actors = deal_actors(cluster, all);
  const std::uint64_t pulled = pulled_bytes(job);
  text_table rows{{"node", "address", "workers", "servers", "memory"}};
  for (const node_index index : all) {
    const node_spec& entry = cluster.nodes[index];
    const range workers = hosted(actors.workers, index);
    const range servers = hosted(actors.servers, index);
    rows.push_back({entry.name, entry.where.port != 0 ? to_string(entry.where) : entry.where.host,
                    format_numbers(workers), format_numbers(servers),
                    "about " + format_size(memory_needed(job, workers, servers, pulled))});
    if (workers.count + servers.count == 0 &&
        (index != tracker_node || entry.works || entry.serves))
      log_warning(
          "node {} is idle: it gets no worker and no server; raise cluster.workers or "
          "cluster.servers, or drop the node",
          entry.name);
  }
  print_table(
      fmt::format("Placement: the Tracker and the Barrier run on {}", cluster.nodes[0].name), rows);
  if (job.spec.train.batch_size < cluster.workers)
    log_warning("a batch of {} rows leaves some of the {} workers without any",
                job.spec.train.batch_size, cluster.workers);
}

}  // namespace

int check_command(const job_arguments& arguments) {
  const prepared_job job(load_job(arguments.file, arguments.overrides));
  check_addresses(job.spec.cluster);
  print_data(job);
  print_layers(*job.model);
  print_sparse_tables(job);
  print_plan(job);
  print_placement(job);
  for (const std::string& note : job.data.notes)
    fmt::print("{}\n", note);
  for (const std::string& line : job.initial.report())
    fmt::print("train.init_from: {}\n", line);
  fmt::print("The job is ready to run.\n");
  return 0;
}

}  // namespace troupe::internal
