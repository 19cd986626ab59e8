#include "learning/data/scan/ready_dataset.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "learning/data/scan/row_packing.hpp"

namespace troupe::internal {
namespace {

/// So few stay in the nearest cache, and memory brings the next while these are finished.
constexpr std::size_t rows_unpacked_together = 8;

}  // namespace

ready_dataset::ready_dataset(std::shared_ptr<const row_format> fitted, set_blocks blocks)
    : format_(std::move(fitted)),
      blocks_(std::move(blocks)),
      cache_(blocks_.rows.size()),
      weights_(blocks_.has_weights ? blocks_.rows.size() : 0) {}

bool ready_dataset::is_skipped(row_location row) const {
  return std::ranges::binary_search(blocks_.skipped, row);
}

std::uint64_t ready_dataset::held_block_bytes(std::uint64_t word_bytes) const {
  const std::size_t count = blocks_.rows.size();
  return (word_bytes + rows() * sizeof(ready_row)) / count * std::min(count, cached_blocks);
}

void ready_dataset::fetch(std::span<const row_location> rows, fetched_rows& out) const {
  // Copying each row as it is found would wait for memory once for each.
  out.places.resize(rows.size());
  cache_.fetch(
      rows, out.blocks,
      [this](std::uint32_t block) { return std::make_shared<ready_block>(load(block, true)); },
      [&](std::size_t index, const ready_block& block) {
        out.places[index] = &block.rows[rows[index].row];
        __builtin_prefetch(out.places[index]);
      });
  out.rows.resize(rows.size());
  std::ranges::transform(out.places, out.rows.begin(), [](const ready_row* row) { return *row; });
}

void ready_dataset::read(std::span<const row_location> rows, batch& out) const {
  thread_local fetched_rows fetched;
  fetch(rows, fetched);
  out.clear(sources().size());
  const row_packing packing(format_->number_words());
  thread_local std::vector<std::uint64_t> unpacked;
  std::span<ready_row> rest = fetched.rows;
  const std::size_t most = packing.shortens_rows() ? rows_unpacked_together : rest.size();
  do {
    const std::size_t count = std::min(rest.size(), most);
    packing.unpack(rest, count, unpacked);
    format_->finish(rest.first(count), out);
    rest = rest.subspan(count);
  } while (!rest.empty());
  fetched.blocks.clear();
}

double ready_dataset::weight(std::span<const row_location> rows) const {
  if (!blocks_.has_weights) {
    return static_cast<double>(
        std::ranges::count_if(rows, [&](row_location row) { return !is_skipped(row); }));
  }
  const auto load_weights = [this](std::uint32_t block) {
    const ready_block loaded = load(block, false);
    auto weights = std::make_shared<std::vector<float>>(loaded.rows.size());
    std::ranges::transform(loaded.rows, weights->begin(), &ready_row::weight);
    return weights;
  };
  block_cache<std::vector<float>>::held_blocks held;
  // They come in an order that depends on what is cached, and a sum must not.
  std::vector<float> each(rows.size());
  weights_.fetch(rows, held, load_weights, [&](std::size_t index, const std::vector<float>& block) {
    each[index] = block[rows[index].row];
  });
  return std::accumulate(each.begin(), each.end(), 0.0);
}

}  // namespace troupe::internal
