#include "learning/storage/table_storage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "learning/tables/record_store.hpp"

namespace troupe::internal {
namespace {

/// A merge has a buffer for every shard.
constexpr std::size_t buffer_words = 8192;

constexpr std::uint64_t largest_key = std::numeric_limits<std::uint64_t>::max();

}  // namespace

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

const float* record_reader::next() {
  if (position_ == buffer_.size()) {
    if (rest_.count == 0)
      return nullptr;
    const auto count = std::clamp<std::uint64_t>(buffer_words / rest_.words, 1, rest_.count);
    buffer_.resize(count * rest_.words);
    rest_.file.read(rest_.offset, std::as_writable_bytes(std::span{buffer_}));
    rest_.offset += buffer_.size() * sizeof(float);
    rest_.count -= count;
    position_ = 0;
  }
  position_ += rest_.words;
  return &buffer_[position_ - rest_.words];
}

merged_rows::merged_rows(const checkpoint& saved, const std::string& table)
    : heads_(table_shards), tree_(2 * table_shards) {
  readers_.reserve(table_shards);
  for (std::size_t shard = 0; shard < table_shards; ++shard) {
    readers_.emplace_back(saved.table_shard(table, shard).rows);
    advance(shard);
  }
}

const float* merged_rows::next() {
  if (taken_)
    advance(*taken_);
  // A shard that has run out competes with the largest key, and so ties with that key's row.
  taken_ = tree_[1].key == largest_key ? shard_of(largest_key) : tree_[1].shard;
  if (heads_[*taken_] == nullptr)
    throw failure("a table in a checkpoint has fewer rows than its manifest says");
  return heads_[*taken_];
}

void merged_rows::advance(std::size_t shard) {
  heads_[shard] = readers_[shard].next();
  std::uint64_t key = heads_[shard] == nullptr ? largest_key : table_words::key(heads_[shard]);
  for (std::size_t node = table_shards + shard; node > 0; node /= 2) {
    tree_[node] = {key, shard};
    // Chosen by a mask, since no branch predictor could guess it.
    const contender& rival = tree_[node ^ 1U];
    const std::uint64_t beaten = std::uint64_t{0} - static_cast<std::uint64_t>(rival.key < key);
    key ^= (key ^ rival.key) & beaten;
    shard ^= (shard ^ rival.shard) & beaten;
  }
}

}  // namespace troupe::internal
