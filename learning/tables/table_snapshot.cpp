#include "learning/tables/table_snapshot.hpp"

#include <algorithm>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

void append_unchanged(const record_store& store, const undo_log& log, std::vector<float>& out) {
  out.reserve(out.size() + store.size() * store.words());
  for (std::uint32_t number = 0; number < store.size(); ++number) {
    const float* const words = store.at(number);
    if (log.unchanged(words))
      out.insert(out.end(), words, words + store.words());
  }
}

std::vector<float> sorted_by_key(const std::vector<float>& records, std::size_t words) {
  struct place {
    std::uint64_t key;
    const float* start;
  };
  std::vector<place> order;
  order.reserve(records.size() / words);
  for (std::size_t first = 0; first < records.size(); first += words)
    order.push_back({table_words::key(&records[first]), &records[first]});
  std::ranges::sort(order, {}, &place::key);
  std::vector<float> sorted;
  sorted.reserve(records.size());
  for (const place& next : order)
    sorted.insert(sorted.end(), next.start, next.start + words);
  return sorted;
}

}  // namespace

table_snapshot::table_snapshot(std::shared_ptr<held_shards> table, std::uint32_t update)
    : table_(std::move(table)), logs_(table_->shards.size(), undo_log{update}) {
  const std::lock_guard guard(table_->lock);
  // Room comes first, so that running out of memory leaves no shard with a log that is gone.
  for (table_shard& shard : table_->shards)
    shard.undo_logs.reserve(shard.undo_logs.size() + 1);
  for (std::size_t index = 0; index < logs_.size(); ++index)
    table_->shards[index].undo_logs.push_back(&logs_[index]);
}

table_snapshot::~table_snapshot() {
  const std::lock_guard guard(table_->lock);
  for (std::size_t index = 0; index < logs_.size(); ++index)
    std::erase(table_->shards[index].undo_logs, &logs_[index]);
}

shard_records table_snapshot::take(std::size_t shard) {
  undo_log& log = logs_.at(shard - shards().first);
  table_shard& live = table_->shards[shard - shards().first];
  std::unique_lock guard(table_->lock);
  if (std::erase(live.undo_logs, &log) == 0)
    throw failure("table {}: shard {} of a snapshot was taken twice", settings().name, shard);
  shard_records copy = std::move(log.old);
  append_unchanged(live.rows, log, copy.rows);
  append_unchanged(live.waiting, log, copy.waiting);
  const std::size_t row_words = live.rows.words();
  guard.unlock();
  return {sorted_by_key(copy.rows, row_words),
          sorted_by_key(copy.waiting, table_words::waiting_words)};
}

}  // namespace troupe::internal
