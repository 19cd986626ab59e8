#include "learning/storage/table_merging.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "learning/storage/table_records.hpp"
#include "learning/tables/record_store.hpp"

namespace troupe::internal {
namespace {

/// A part covers at least this much of the files, and this much of each piece on average, since
/// every visit to a piece maps its pages anew.
constexpr std::uint64_t least_part_bytes = std::uint64_t{16} << 20U;
constexpr std::uint64_t least_visit_bytes = std::uint64_t{32} << 10U;

/// Removes the records whose keys are below the bound from `rest`, and returns them. Without a
/// bound that is all. It reads forwards, since a search would touch pages that are not yet due.
stored_records read_below(stored_records& rest, std::optional<std::uint64_t> bound) {
  stored_records below = rest;
  if (bound) {
    const std::span<const float> words = stored_words(rest);
    below.count = 0;
    while (below.count < rest.count && table_words::key(&words[below.count * rest.words]) < *bound)
      ++below.count;
  }
  rest.offset += stored_words(below).size_bytes();
  rest.count -= below.count;
  return below;
}

}  // namespace

void piece_merger::add(const stored_records& records, record_age kept_from) {
  ++pieces_;
  for (auto rest = stored_words(records); !rest.empty(); rest = rest.subspan(records.words)) {
    // A key's older records are older still, so none shows through where this one is left out.
    if (const record_age age = table_words::age(rest.data()); age >= kept_from)
      added_.push_back({age.key, rest.data()});
  }
}

std::span<const keyed_record> piece_merger::merge() {
  if (std::exchange(pieces_, 0) > 1)
    sorter_.sort(added_);
  const auto same_key = [](keyed_record one, keyed_record other) { return one.key == other.key; };
  added_.erase(std::unique(added_.begin(), added_.end(), same_key), added_.end());
  merged_.swap(added_);
  added_.clear();
  return merged_;
}

merged_parts::merged_parts(const checkpoint& saved, std::string table, std::size_t threads)
    : saved_(saved),
      table_(std::move(table)),
      threads_(threads),
      rows_left_(saved.table_rows(table_)),
      words_(table_words::row_words(saved.find_table(table_)->dim, 0)),
      unread_(table_shards),
      buffer_(file_writer::unnamed(saved.folder(), 0)),
      places_(table_shards) {
  std::uint64_t bytes = 0;
  std::uint64_t visits = 0;
  for (std::size_t shard = 0; shard < table_shards; ++shard) {
    const std::vector<mapped_piece>& pieces = saved.table_shard(table_, shard).pieces;
    for (auto piece = pieces.rbegin(); piece != pieces.rend(); ++piece) {
      unread_[shard].push_back({&*piece, piece->rows, {}});
      bytes += stored_words(piece->rows).size_bytes();
    }
    visits += pieces.size();
  }
  choose_bounds(bytes / std::max(least_part_bytes, visits * least_visit_bytes) + 1);
}

void merged_parts::choose_bounds(std::uint64_t parts) {
  // Any shard is a fair sample of the keys.
  std::size_t largest = 0;
  for (std::size_t shard = 1; shard < table_shards; ++shard) {
    if (saved_.table_shard(table_, shard).rows > saved_.table_shard(table_, largest).rows)
      largest = shard;
  }
  piece_merger merger;
  for (const unread_piece& piece : unread_[largest]) {
    merger.add(piece.rows, piece.whole->listed.kept_from);
    release_records(piece.rows);
  }
  const std::span<const keyed_record> sample = merger.merge();
  for (std::uint64_t part = 1; part < parts && !sample.empty(); ++part)
    bounds_.push_back(sample[part * sample.size() / parts].key);
}

std::vector<stored_records> merged_parts::next() {
  std::optional<std::uint64_t> bound;
  if (parts_done_ < bounds_.size())
    bound = bounds_[parts_done_];
  ++parts_done_;
  buffered_bytes_ = 0;
  const auto merge_share = [this, bound](std::size_t thread) {
    merge_shards(shards_of_server(thread, threads_), bound);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t thread = 1; thread < threads_; ++thread)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, merge_share, thread));
  merge_share(0);
  for (std::future<void>& helper : helpers)
    helper.get();

  const std::size_t row_bytes = words_ * sizeof(float);
  const std::uint64_t rows = buffered_bytes_ / row_bytes;
  if (is_done())
    verify_pieces();
  if (rows > rows_left_ || (is_done() && rows < rows_left_)) {
    saved_.verify();
    throw damaged_checkpoint(fmt::format("{} does not have the rows of table {} that it lists",
                                         saved_.folder().string(), table_));
  }
  rows_left_ -= rows;
  const mapped_file mapped = buffer_.map();
  std::vector<stored_records> shards;
  shards.reserve(places_.size());
  for (const range place : places_)
    shards.push_back({mapped, place.first, place.count / row_bytes, words_});
  return shards;
}

void merged_parts::merge_shards(range shards, std::optional<std::uint64_t> bound) {
  piece_merger merger;
  std::vector<stored_records> visited;
  std::vector<float> rows;
  for (std::size_t shard = shards.first; shard < shards.end(); ++shard) {
    visited.clear();
    for (unread_piece& piece : unread_[shard]) {
      visited.push_back(read_below(piece.rows, bound));
      piece.read.add(std::as_bytes(stored_words(visited.back())));
      merger.add(visited.back(), piece.whole->listed.kept_from);
    }
    rows.clear();
    for (const keyed_record& row : merger.merge())
      rows.insert(rows.end(), row.words, row.words + words_);
    std::ranges::for_each(visited, release_records);
    const auto bytes = std::as_bytes(std::span{rows});
    places_[shard] = {buffered_bytes_.fetch_add(bytes.size()), bytes.size()};
    buffer_.write_at(places_[shard].first, bytes);
  }
}

void merged_parts::verify_pieces() {
  for (std::vector<unread_piece>& pieces : unread_) {
    for (unread_piece& piece : pieces) {
      piece.read.add(std::as_bytes(stored_words(piece.whole->waiting)));
      release_records(piece.whole->waiting);
      saved_.require_checksum(*piece.whole, piece.read.value());
    }
  }
}

}  // namespace troupe::internal
