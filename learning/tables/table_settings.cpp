#include "learning/tables/table_settings.hpp"

#include <limits>

#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

void read_admission(section admit, table_settings& settings) {
  if (admit.has("count") && admit.has("probability"))
    throw admit.refuse("", "has both count and probability; keep one of them");
  settings.admit_count = static_cast<std::uint32_t>(
      admit.integer("count", {1, std::numeric_limits<std::uint32_t>::max()}, 1));
  settings.admit_probability = admit.number("probability", {0, 1}, 1);
  admit.finish();
}

void read_eviction(section evict, table_settings& settings) {
  if (evict.has("idle_steps"))
    settings.idle_steps = evict.integer("idle_steps", {1, most_table_updates});
  if (evict.has("memory")) {
    settings.memory_cap_bytes = evict.size("memory");
    const std::uint64_t least = table_shards * bytes_per_row(settings);
    if (settings.memory_cap_bytes < least) {
      throw evict.refuse(
          "memory",
          fmt::format("{} bytes cannot hold a row of {} bytes in each of the table's {} shards; "
                      "give at least {}",
                      settings.memory_cap_bytes, bytes_per_row(settings), table_shards, least));
    }
  }
  evict.finish();
}

}  // namespace

table_settings read_table_settings(const table_spec& table, std::uint64_t seed,
                                   std::shared_ptr<const optimizer> job_rule,
                                   job_identity& identity) {
  table_settings settings{table.name, table.dim, table.initial_deviation, seed,
                          std::move(job_rule)};
  const std::string of_layer = " of layer " + table.name;
  section options = table.options;
  if (options.has("optimizer")) {
    section own = options.child("optimizer");
    settings.rule = make_optimizer(own);
    identity["optimizer" + of_layer] = own.canonical();
  }
  read_admission(options.child("admit"), settings);
  read_eviction(options.child("evict"), settings);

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
