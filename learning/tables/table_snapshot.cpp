#include "learning/tables/table_snapshot.hpp"

#include <algorithm>
#include <utility>

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {
namespace {

void append_unchanged(const record_store& store, const undo_log& log, std::vector<float>& out) {
  std::vector<float*> records;
  records.reserve(store.size());
  for (std::uint32_t number = 0; number < store.size(); ++number) {
    if (float* const words = store.at(number); log.unchanged(words))
      records.push_back(words);
  }
  const std::size_t first = out.size();
  out.resize(first + records.size() * store.words());
  read_records(records, 0, store.words(), out.data() + first);
}

std::vector<float> sorted_by_key(const std::vector<float>& records, std::size_t words,
                                 key_sorter& sorter) {
  std::vector<keyed_record> order(records.size() / words);
  for (std::size_t index = 0; index < order.size(); ++index)
    order[index] = {table_words::key(&records[index * words]), &records[index * words]};
  sorter.sort(order);
  std::vector<float> sorted(records.size());
  for (std::size_t index = 0; index < order.size(); ++index)
    std::copy_n(order[index].words, words, &sorted[index * words]);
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
  table_->unread_shards += logs_.size();
}

table_snapshot::~table_snapshot() {
  const std::lock_guard guard(table_->lock);
  for (std::size_t index = 0; index < logs_.size(); ++index)
    table_->unread_shards -= std::erase(table_->shards[index].undo_logs, &logs_[index]);
}

shard_records table_snapshot::take(std::size_t shard) {
  undo_log& log = logs_.at(shard - shards().first);
  table_shard& live = table_->shards[shard - shards().first];
  std::unique_lock guard(table_->lock);
  if (std::erase(live.undo_logs, &log) == 0)
    throw failure("table {}: shard {} of a snapshot was taken twice", settings().name, shard);
  --table_->unread_shards;
  const shard_records old = std::move(log.old);
  unsorted_.rows = old.rows;
  unsorted_.waiting = old.waiting;
  append_unchanged(live.rows, log, unsorted_.rows);
  append_unchanged(live.waiting, log, unsorted_.waiting);
  const std::size_t row_words = live.rows.words();
  guard.unlock();
  return {sorted_by_key(unsorted_.rows, row_words, sorter_),
          sorted_by_key(unsorted_.waiting, table_words::waiting_words, sorter_)};
}

}  // namespace troupe::internal
