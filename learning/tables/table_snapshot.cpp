#include "learning/tables/table_snapshot.hpp"

#include <algorithm>
#include <utility>

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {
namespace {

/// Gives `out` the records of `live` as they were at the snapshot. `old` has those that the log
/// kept.
void copy_as_it_was(const record_store& live, const undo_log& log, std::span<const float> old,
                    std::vector<float>& out) {
  out.assign(old.begin(), old.end());
  // Neighbours are copied together, since a call for each would cost more than its bytes.
  const float* first = nullptr;
  const float* end = nullptr;
  for (std::uint32_t number = 0; number < live.size(); ++number) {
    const float* const record = live.at(number);
    if (!log.unchanged(record))
      continue;
    if (record != end)
      out.insert(out.end(), std::exchange(first, record), end);
    end = record + live.words();
  }
  out.insert(out.end(), first, end);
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

const shard_records& table_snapshot::take(std::size_t shard) {
  copy_shard(shard);
  copy_in_order(unsorted_.rows, table_->shards[shard - shards().first].rows.words(), taken_.rows);
  copy_in_order(unsorted_.waiting, table_words::waiting_words, taken_.waiting);
  return taken_;
}

void table_snapshot::copy_shard(std::size_t shard) {
  undo_log& log = logs_.at(shard - shards().first);
  table_shard& live = table_->shards[shard - shards().first];
  const std::lock_guard guard(table_->lock);
  if (std::erase(live.undo_logs, &log) == 0)
    throw failure("table {}: shard {} of a snapshot was taken twice", settings().name, shard);
  --table_->unread_shards;
  const shard_records old = std::move(log.old);
  copy_as_it_was(live.rows, log, old.rows, unsorted_.rows);
  copy_as_it_was(live.waiting, log, old.waiting, unsorted_.waiting);
}

void table_snapshot::copy_in_order(std::span<const float> records, std::size_t words,
                                   std::vector<float>& out) {
  order_.clear();
  for (std::size_t first = 0; first < records.size(); first += words)
    order_.push_back({table_words::key(&records[first]), &records[first]});
  sorter_.sort(order_);
  out.resize(order_.size() * words);
  gather_keyed(order_, words, out.data());
}

}  // namespace troupe::internal
