#include "learning/storage/table_export.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <utility>
#include <vector>

#include "config/resources.hpp"
#include "learning/base/prefetch.hpp"
#include "learning/storage/table_merging.hpp"
#include "learning/storage/table_records.hpp"
#include "learning/tables/key_sort.hpp"
#include "learning/tables/record_store.hpp"

namespace troupe::internal {
namespace {

/// Each shard offers at most this many rows to a round, which is then sorted within the cache.
constexpr std::size_t most_offered_rows = 64;

constexpr std::size_t most_prefetched_bytes = 1024;

constexpr std::size_t exported_run_bytes = std::size_t{1} << 20U;

constexpr std::uint64_t least_rows_of_a_thread = std::uint64_t{1} << 16U;

/// Writes to one file take turns, so more would only wait.
constexpr std::uint64_t most_export_threads = 4;

/// A smaller table is read where it is mapped, since buffers for all its shards would save little.
constexpr std::size_t least_buffered_bytes = std::size_t{64} << 20U;

/// The rows of every shard whose keys lie in one interval.
struct key_interval {
  std::vector<stored_records> shards;
  bool in_place = false;

  std::size_t rows() const {
    std::size_t count = 0;
    for (const stored_records& shard : shards)
      count += shard.count;
    return count;
  }
};

/// Merges shards in rounds. In each, all shards offer their next few rows, and those are taken that
/// no later row of any shard can precede. Keys are dealt to shards by a hash, so that is most.
class merged_rows {
 public:
  explicit merged_rows(const key_interval& interval) : words_(interval.shards.front().words) {
    readers_.reserve(interval.shards.size());
    for (const stored_records& shard : interval.shards)
      readers_.emplace_back(shard, interval.in_place);
    offered_rows_ = std::clamp<std::size_t>(readers_.front().capacity() / 4, 1, most_offered_rows);
  }

  /// The next rows by ascending key, valid until the next call. Empty after the last.
  std::span<const keyed_record> next() {
    std::uint64_t last_key = std::numeric_limits<std::uint64_t>::max();
    for (record_reader& reader : readers_) {
      if (const auto offer = reader.peek(offered_rows_); offer.size() == offered_rows_ * words_)
        last_key = std::min(last_key, table_words::key(offer.last(words_).data()));
    }
    round_.resize(readers_.size() * offered_rows_);
    keyed_record* end = round_.data();
    for (record_reader& reader : readers_) {
      const std::span<const float> offer = reader.peek(offered_rows_);
      const keyed_record* const first = end;
      for (std::size_t start = 0; start < offer.size(); start += words_) {
        const std::uint64_t key = table_words::key(&offer[start]);
        if (key > last_key)
          break;
        *end++ = {key, &offer[start]};
      }
      const auto count = static_cast<std::size_t>(end - first);
      reader.skip(count);
      // The processor follows far fewer streams than there are shards.
      prefetch(offer.data() + offer.size(),
               std::min(count * words_ * sizeof(float), most_prefetched_bytes));
    }
    const std::span<keyed_record> taken(round_.data(), end);
    sorter_.sort(taken);
    return taken;
  }

 private:
  std::vector<record_reader> readers_;
  std::size_t words_;
  std::size_t offered_rows_ = 1;
  std::vector<keyed_record> round_;
  key_sorter sorter_;
};

void export_interval(const key_interval& interval, std::size_t dim, std::size_t first,
                     const row_sink& take) {
  const std::size_t row_bytes = sizeof(std::uint64_t) + dim * sizeof(float);
  const std::size_t run_rows = std::min(interval.rows(), exported_run_bytes / row_bytes + 1);
  std::vector<std::uint64_t> keys(run_rows);
  std::vector<float> values(run_rows * dim);
  std::size_t filled = 0;
  merged_rows rows(interval);
  for (auto round = rows.next(); !round.empty(); round = rows.next()) {
    for (const keyed_record& row : round) {
      keys[filled] = row.key;
      // A call to copy one value would cost as much as sorting its key.
      if (dim == 1)
        values[filled] = row.words[table_words::head_words];
      else
        std::copy_n(row.words + table_words::head_words, dim, &values[filled * dim]);
      if (++filled == run_rows) {
        take(first, keys, values);
        first += std::exchange(filled, 0);
      }
    }
  }
  if (filled > 0)
    take(first, std::span(keys).first(filled), std::span(values).first(filled * dim));
}

std::uint64_t stored_key(const stored_records& rows, std::uint64_t row) {
  return table_words::key(&stored_words(rows)[row * rows.words]);
}

/// Removes the rows whose keys are below `key` from `rest`, and returns them.
stored_records take_below(stored_records& rest, std::uint64_t key) {
  stored_records below = rest;
  below.count = 0;
  for (std::uint64_t end = rest.count; below.count < end;) {
    const std::uint64_t middle = (below.count + end) / 2;
    if (stored_key(rest, middle) < key)
      below.count = middle + 1;
    else
      end = middle;
  }
  rest.offset += stored_words(below).size_bytes();
  rest.count -= below.count;
  return below;
}

/// Removes about one of `parts` equal parts from the start of `rest`, and returns it.
key_interval take_part(key_interval& rest, std::size_t parts) {
  // Any shard is a fair sample of the keys.
  const stored_records& sample = *std::ranges::max_element(rest.shards, {}, &stored_records::count);
  const std::uint64_t key = sample.count == 0 ? 0 : stored_key(sample, sample.count / parts);
  key_interval part{.in_place = rest.in_place};
  for (stored_records& shard : rest.shards) {
    const stored_records searched = shard;
    part.shards.push_back(take_below(shard, key));
    if (!rest.in_place)
      release_records(searched);
  }
  return part;
}

/// `first` counts the table's rows before these. Returns the count with them.
std::size_t export_shards(const std::vector<stored_records>& shards, std::size_t dim,
                          std::size_t first, std::size_t threads, const row_sink& take) {
  key_interval rest{shards};
  rest.in_place = rest.rows() * rest.shards.front().words * sizeof(float) < least_buffered_bytes;
  std::vector<std::future<void>> helpers;
  for (; threads > 1; --threads) {
    const key_interval part = take_part(rest, threads);
    // If the system has no thread to give, the part is deferred until `get`.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, export_interval, part,
                                 dim, first, std::cref(take)));
    first += part.rows();
  }
  export_interval(rest, dim, first, take);
  for (std::future<void>& helper : helpers)
    helper.get();
  std::ranges::for_each(shards, release_records);
  return first + rest.rows();
}

}  // namespace

void export_rows(const checkpoint& saved, const std::string& table, std::size_t threads,
                 const row_sink& take) {
  std::vector<stored_records> whole;
  for (std::size_t shard = 0; shard < table_shards; ++shard) {
    const stored_table_shard& stored = saved.table_shard(table, shard);
    if (stored.pieces.size() != 1)
      break;
    // One that an earlier checkpoint wrote may have lost rows, and needs its checksum checked.
    const mapped_piece& only = stored.pieces.front();
    if (only.rows.count == stored.rows &&
        (only.row_file.empty() || only.step == saved.content().where.step))
      whole.push_back(only.rows);
  }
  const std::size_t dim = saved.find_table(table)->dim;
  if (whole.size() == table_shards) {
    export_shards(whole, dim, 0, threads, take);
    return;
  }
  merged_parts parts(saved, table, threads);
  for (std::size_t first = 0; !parts.is_done();)
    first = export_shards(parts.next(), dim, first, threads, take);
}

std::size_t export_threads(std::uint64_t rows) {
  const std::uint64_t wanted = std::min(rows / least_rows_of_a_thread, most_export_threads);
  if (wanted <= 1)
    return 1;
  return std::clamp<std::uint64_t>(std::lround(usable_cores().amount), 1, wanted);
}

}  // namespace troupe::internal
