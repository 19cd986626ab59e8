#include "learning/storage/table_storage.hpp"

#include <fmt/format.h>

#include "learning/storage/table_records.hpp"
#include "learning/tables/record_store.hpp"

namespace troupe::internal {

void require_loadable(const checkpoint& saved, const table_settings& settings) {
  const table_record* const found = saved.find_table(settings.name);
  const std::string place = fmt::format("checkpoint {}", saved.folder().string());
  if (found == nullptr)
    throw bad_input("{} has no table {}; use train.init_from", place, settings.name);
  if (found->dim != settings.dim) {
    throw bad_input("table {} has dim {} here, but {} in {}; keep its dim", settings.name,
                    settings.dim, found->dim, place);
  }
  if (const auto names = settings.rule->state_names(); names != found->state) {
    throw bad_input(
        "table {} has the optimizer state [{}] here, but [{}] in {}; keep its optimizer type, or "
        "use train.init_from",
        settings.name, fmt::join(names, ", "), fmt::join(found->state, ", "), place);
  }
}

sparse_table load_table(const checkpoint& saved, table_settings settings, range shards) {
  require_loadable(saved, settings);
  const std::string name = settings.name;
  return load_table(saved, name, std::move(settings), shards);
}

sparse_table load_table(const checkpoint& saved, const std::string& name, table_settings settings,
                        range shards) {
  sparse_table table(std::move(settings), shards);
  for (std::size_t shard = shards.first; shard < shards.end(); ++shard) {
    const stored_table_shard& stored = saved.table_shard(name, shard);
    record_reader rows(stored.rows);
    while (const float* const row = rows.next()) {
      table.restore_row(table_words::key(row), table_words::last_update(row),
                        {row + table_words::head_words, row + stored.rows.words});
    }
    record_reader waiting(stored.waiting);
    while (const float* const key = waiting.next())
      table.restore_waiting(table_words::key(key), table_words::last_update(key),
                            table_words::count(key));
  }
  return table;
}

}  // namespace troupe::internal
