#include "learning/tables/table_settings.hpp"

#include <fmt/format.h>

#include <limits>

#include "config/names.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

namespace admit_keys {
constexpr integer_option count{"count",
                               "A key gets its row once it has occurred this often.",
                               {1, std::numeric_limits<std::uint32_t>::max()},
                               1};
constexpr number_option probability{
    "probability",
    "In each step in which it occurs, a key gets its row with this probability.",
    {0, 1},
    1};
}  // namespace admit_keys

namespace evict_keys {
constexpr integer_option idle_steps{"idle_steps",
                                    "A key goes once this many steps have passed without it.",
                                    {1, most_table_updates},
                                    optional_key};
constexpr size_option memory{"memory", "A cap for the whole table, over all servers.",
                             optional_key};
}  // namespace evict_keys

constexpr deferred_option optimizer_key{
    "optimizer", "The optimizer of this table's rows. By default train.optimizer.", optional_key};
constexpr object_option admit_key = shared_as(
    "admit", object_option{"admit",
                           "When a key gets its row. Give count or probability, not both.",
                           {admit_keys::count, admit_keys::probability},
                           optional_key});
constexpr object_option evict_key =
    shared_as("evict", object_option{"evict",
                                     "When a key is forgotten. By default never.",
                                     {evict_keys::idle_steps, evict_keys::memory},
                                     optional_key});

void read_admission(section admit, table_settings& settings) {
  if (admit.has(admit_keys::count) && admit.has(admit_keys::probability))
    throw admit.refuse("", "has both count and probability; keep one of them");
  settings.admit_count = static_cast<std::uint32_t>(admit_keys::count.read(admit));
  settings.admit_probability = admit_keys::probability.read(admit);
  admit.finish();
}

void read_eviction(section evict, table_settings& settings) {
  settings.idle_steps = evict_keys::idle_steps.find(evict).value_or(0);
  if (evict.has(evict_keys::memory)) {
    settings.memory_cap_bytes = evict_keys::memory.read(evict);
    const std::uint64_t least = table_shards * bytes_per_row(settings);
    if (settings.memory_cap_bytes < least) {
      throw evict.refuse(
          evict_keys::memory,
          fmt::format("{} bytes cannot hold a row of {} bytes in each of the table's {} shards; "
                      "give at least {}",
                      settings.memory_cap_bytes, bytes_per_row(settings), table_shards, least));
    }
  }
  evict.finish();
}

/// A key does not show its feature, so eviction cannot pass over the rows of some.
void require_no_eviction(const table_spec& table, const table_settings& settings) {
  if (settings.idle_steps == 0 && settings.memory_cap_bytes == 0)
    return;
  throw table.options.refuse(
      evict_key, fmt::format("it would also forget the rows of the frozen feature \"{}\"; remove "
                             "it, or read that feature with a layer of its own",
                             excerpt(table.frozen_features.front())));
}

}  // namespace

constinit const option_group table_keys{optimizer_key, admit_key, evict_key, frozen_table_option};

table_settings read_table_settings(const table_spec& table, std::uint64_t seed,
                                   std::shared_ptr<const optimizer> job_rule,
                                   job_identity& identity) {
  table_settings settings{table.name, table.dim, table.initial_deviation, seed,
                          std::move(job_rule)};
  const std::string of_layer = " of layer " + table.name;
  section options = table.options;
  if (options.has(optimizer_key)) {
    section own = options.child(optimizer_key);
    settings.rule = make_optimizer(own);
    identity[table_optimizer_entry + table.name] = own.canonical();
  }
  read_admission(options.child(admit_key), settings);
  read_eviction(options.child(evict_key), settings);
  if (table.is_frozen) {
    identity["frozen" + of_layer] = "true";
    return {table.name, table.dim, table.initial_deviation, seed, std::move(settings.rule)};
  }
  if (!table.frozen_features.empty()) {
    require_no_eviction(table, settings);
    identity["frozen" + of_layer] = fmt::format("{}", fmt::join(table.frozen_features, ", "));
  }

  if (settings.admit_count > 1)
    identity["admit.count" + of_layer] = std::to_string(settings.admit_count);
  if (settings.admit_probability < 1)
    identity["admit.probability" + of_layer] = fmt::format("{}", settings.admit_probability);
  if (settings.idle_steps > 0)
    identity["evict.idle_steps" + of_layer] = std::to_string(settings.idle_steps);
  if (settings.memory_cap_bytes > 0)
    identity["evict.memory" + of_layer] = std::to_string(settings.memory_cap_bytes);
  return settings;
}

std::uint64_t bytes_per_row(const table_settings& settings) {
  return bytes_per_key + sizeof(float) * settings.dim * (1 + settings.rule->state_names().size());
}

}  // namespace troupe::internal
