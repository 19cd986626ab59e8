#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "actors/runtime/links/node_addresses.hpp"
#include "actors/runtime/links/tls.hpp"
#include "actors/runtime/log.hpp"
#include "actors/tracker/placement.hpp"
#include "apps/commands/memory_estimate.hpp"
#include "apps/commands/print_table.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "config/names.hpp"
#include "config/resources.hpp"
#include "config/units.hpp"
#include "learning/data/features/transforms.hpp"
#include "learning/job/prepared_job.hpp"
#include "learning/kernels/rounding.hpp"
#include "learning/net/partition/description.hpp"
#include "learning/net/partition/meshes.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

struct check_arguments {
  job_arguments job;
  bool graphviz = false;
};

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
    for (const source& input : job.model->sources)
      sources.push_back(
          fmt::format("{}{}{}", input.name, input.kind == source_kind::keys ? " keys" : "",
                      input.row_shape.empty() ? "" : " " + format_shape(input.row_shape)));
    rows.push_back(
        {name, std::to_string(data->rows()), fmt::format("{}", fmt::join(sources, ", "))});
  }
  print_table("Data", rows);
}

/// Such as `fc1.weight [10, 784]`, or `fc2.weight = fc1.weight transposed`.
std::string describe_tensor(const graph& model, const graph_layer& layer, std::size_t index) {
  const parameter_use use = layer.uses[index];
  const parameter& tensor = model.parameters[use.parameter];
  const std::string name = layer.name + "." + layer.traits.parameters[index].name;
  if (name == tensor.name)
    return name + " " + format_shape(tensor.dimensions);
  return fmt::format("{} = {}{}", name, tensor.name, use.transposed ? " transposed" : "");
}

void print_layers(const graph& model) {
  text_table rows{{"layer", "type", "inputs", "output", "parameters"}};
  for (const graph_layer& layer : model.layers) {
    std::vector<std::string> tensors;
    for (std::size_t index = 0; index < layer.uses.size(); ++index)
      tensors.push_back(describe_tensor(model, layer, index));
    if (layer.table) {
      const table_spec& table = model.tables[*layer.table];
      const char* const frozen =
          table.is_frozen ? " frozen" : (table.has_frozen_rows() ? " partly frozen" : "");
      tensors.push_back(fmt::format("{}.values [keys, {}]{}", table.name, table.dim, frozen));
    }
    rows.push_back({layer.name, layer.type, fmt::format("{}", fmt::join(layer.inputs, ", ")),
                    format_shape(layer.output),
                    tensors.empty() ? "-" : fmt::format("{}", fmt::join(tensors, ", "))});
  }
  print_table("Layers", rows);
}

/// As members of a job file, so that they can be pasted into one.
void print_recipe(const prepared_job& job) {
  if (job.recipe.empty())
    return;
  fmt::print("The ready-made model stands for the following, which a job may copy and edit\n");
  fmt::print("\"model\": {}", job.recipe);
  if (job.spec.train.has_defaults)
    fmt::print(",\n\"train\": {}", plain_text(job.spec.train.options.json_text()));
  fmt::print("\n\n");
  section data = job.spec.data;
  if (job.spec.train.has_defaults && data.has("split"))
    fmt::print("Its data has \"split\": {}\n\n", plain_text(data.child("split").json_text()));
  const auto has_numbers = [](const source& input) { return input.kind == source_kind::values; };
  if (standardize_option.read(data, false) && std::ranges::any_of(job.model->sources, has_numbers))
    fmt::print("Its data has \"{}\": true\n\n", standardize_option.key);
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

std::vector<described_step> steps_of(const prepared_job& job) {
  return describe_steps(*job.model, job.layout.parts, full_batch_rows(job));
}

void print_partitioned_graph(const prepared_job& job) {
  const std::vector<described_step> steps = steps_of(job);
  text_table rows{{"step", "type", "inputs", "workers", "each holds"}};
  for (const described_step& step : steps) {
    std::vector<std::string> inputs;
    for (const std::size_t input : step.inputs)
      inputs.push_back(steps[input].name);
    rows.push_back({step.name, step.type,
                    inputs.empty() ? "-" : fmt::format("{}", fmt::join(inputs, ", ")), step.workers,
                    step.block});
  }
  print_table("Partitioned graph: the step NAME/N is inserted to carry the output of NAME", rows);
}

/// Such as `fc1.weight`, or `fc1.bias[0:128]`.
std::string describe_piece(const graph& model, const piece& run) {
  const parameter& tensor = model.parameters[run.parameter];
  const std::size_t count = element_count(tensor.dimensions);
  if (run.elements.count == count)
    return tensor.name;
  const std::size_t each = count / tensor.dimensions.front();
  return fmt::format("{}[{}:{}]", tensor.name, run.elements.first / each,
                     run.elements.end() / each);
}

void print_plan(const prepared_job& job) {
  text_table rows{{"bucket", "elements", "slices", "workers", "sent as", "tensors"}};
  for (const bucket& part : job.layout.buckets)
    rows.push_back({std::to_string(rows.size() - 1), std::to_string(part.count),
                    std::to_string(part.slices.count), describe_ranks(part.contributors),
                    part.factored ? "factors" : "gradient",
                    fmt::format("{} to {}", describe_piece(*job.model, part.pieces.front()),
                                describe_piece(*job.model, part.pieces.back()))});
  print_table(fmt::format("Plan: {} steps of {} rows, exchange {}{}", job.total_steps,
                          job.spec.train.batch_size, to_string(job.spec.cluster.exchange),
                          job.layout.uses_ring ? " on a ring" : ""),
              rows);
}

void print_operations(const prepared_job& job) {
  text_table operations;
  for (const operation& task :
       job.algorithm.list_step(*job.model, job.layout, full_batch_rows(job)))
    operations.push_back(
        {std::to_string(operations.size()), task.name,
         task.needs.empty() ? "at once" : fmt::format("after {}", fmt::join(task.needs, ", "))});
  print_table(job.layout.parts.is_partitioned ? "A step of worker 0" : "A step", operations);
}

/// The numbers of the actors on `node`, which are consecutive.
range hosted(const std::vector<node_index>& hosts, node_index node) {
  return {static_cast<std::size_t>(std::find(hosts.begin(), hosts.end(), node) - hosts.begin()),
          static_cast<std::size_t>(std::count(hosts.begin(), hosts.end(), node))};
}

/// Such as `0-3`, or with several groups `0-1 of group 0, 0 of group 1`.
std::string format_actors(range numbers, std::size_t group_size, std::size_t groups) {
  std::vector<std::string> runs;
  for (std::size_t group = 0; group < groups; ++group) {
    const range own = overlap(numbers, {group * group_size, group_size});
    if (own.count == 0)
      continue;
    const std::size_t first = own.first % group_size;
    runs.push_back(fmt::format("{}{}{}", first,
                               own.count > 1 ? fmt::format("-{}", first + own.count - 1) : "",
                               groups > 1 ? fmt::format(" of group {}", group) : ""));
  }
  return runs.empty() ? "-" : fmt::format("{}", fmt::join(runs, ", "));
}

void print_workers(const prepared_job& job) {
  text_table rows{{"worker", "parameters", "their memory", "activations"}};
  for (std::uint32_t rank = 0; rank < job.layout.settings.workers; ++rank) {
    const worker_memory needed = memory_of_worker(job, rank);
    rows.push_back({std::to_string(rank), std::to_string(needed.parameters),
                    format_size(needed.parameter_bytes), format_size(needed.activation_bytes)});
    const auto computes = [&](const activation& made) { return !made.blocks[rank].empty(); };
    if (std::ranges::none_of(job.layout.parts.activations, computes))
      log_warning("worker {} is idle: no layer's mesh gives it anything to compute", rank);
  }
  print_table("Each worker's part", rows);
}

/// What `troupe run` would start here, against what it may use. Other machines are unknown.
void print_machine(const prepared_job& job, std::uint64_t bytes_of_all_nodes) {
  const cluster_spec& cluster = job.spec.cluster;
  const allowance cores = usable_cores();
  const allowance memory = usable_memory();
  fmt::print("This machine gives {} and {}.\n", plain_text(cores.description),
             plain_text(memory.description));
  if (is_loopback(cluster.nodes.front().where.host)) {
    // Forked nodes share their data.
    const std::uint64_t bytes = bytes_of_all_nodes - (cluster.nodes.size() - 1) * data_bytes(job);
    fmt::print("Run here, the job has up to {} and needs about {}.\n",
               count_of(cluster.all_workers() * cluster.threads_per_worker, "compute thread"),
               format_size(bytes));
    if (bytes > memory.amount)
      log_warning(
          "the job needs about {}, but this machine gives {}; give it more, spread it over more "
          "machines, or make the model or the batch smaller",
          format_size(bytes), memory.description);
  }
  fmt::print("\n");
}

void print_placement(const prepared_job& job) {
  const cluster_spec& cluster = job.spec.cluster;
  std::vector<node_index> all(cluster.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  const placement actors = place_actors(cluster, all);
  std::uint64_t all_bytes = 0;
  const std::uint64_t pulled = pulled_bytes(job);
  text_table rows{{"node", "address", "workers", "servers", "memory"}};
  for (const node_index index : all) {
    const node_spec& entry = cluster.nodes[index];
    const range workers = hosted(actors.workers, index);
    const range servers = hosted(actors.servers, index);
    const std::uint64_t bytes = memory_of_node(job, workers, servers, pulled);
    all_bytes += bytes;
    rows.push_back({entry.name, entry.where.port != 0 ? to_string(entry.where) : entry.where.host,
                    format_actors(workers, cluster.workers, cluster.worker_groups),
                    format_actors(servers, cluster.servers, cluster.server_groups),
                    "about " + format_size(bytes)});
    if (workers.count + servers.count == 0 &&
        (index != tracker_node || entry.works || entry.serves))
      log_warning(
          "node {} is idle: it gets no worker and no server; raise cluster.workers or "
          "cluster.servers, or drop the node",
          entry.name);
  }
  print_table(
      fmt::format("Placement: the Tracker and the Barrier run on {}", cluster.nodes[0].name), rows);
  print_machine(job, all_bytes);
  if (job.spec.train.batch_size < cluster.workers)
    log_warning("a batch of {} rows leaves some of the {} workers without any",
                job.spec.train.batch_size, cluster.workers);
}

int check_job(const check_arguments& arguments) {
  const prepared_job job(arguments.job.load());
  check_addresses(job.spec.cluster);
  if (arguments.graphviz) {
    fmt::print("{}", to_graphviz(steps_of(job)));
    return 0;
  }
  print_data(job);
  print_recipe(job);
  print_layers(*job.model);
  print_sparse_tables(job);
  if (job.layout.parts.is_partitioned) {
    print_partitioned_graph(job);
    print_workers(job);
  }
  print_plan(job);
  if (job.algorithm.list_step)
    print_operations(job);
  print_placement(job);
  if (job.spec.cluster.compute_precision == precision::bfloat16 && !cpu_multiplies_bfloat16())
    log_warning("cluster.compute_precision: this CPU has no bfloat16, so no worker can run here");
  for (const std::string& note : job.data.notes)
    fmt::print("{}\n", plain_text(note));
  for (const std::string& line : job.initial.report())
    fmt::print("train.init_from: {}\n", plain_text(line));
  fmt::print("The job is ready to run.\n");
  return 0;
}

void declare_check(command_parser& parser) {
  check_arguments& arguments = parser.runs(check_job);
  arguments.job.declare(parser);
  parser.flag("--graphviz", arguments.graphviz,
              "Prints only the partitioned graph, in the DOT language");
}

}  // namespace

command_type check_command() {
  return {"check", "Check a job, its data and its addresses, and print its plan, without training",
          declare_check};
}

}  // namespace troupe::internal
