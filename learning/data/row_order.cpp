#include "learning/data/row_order.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "config/error.hpp"
#include "learning/base/random.hpp"
#include "learning/base/shuffle.hpp"

namespace troupe::internal {

row_order::row_order(std::vector<std::uint32_t> block_rows, std::optional<std::uint64_t> seed,
                     std::uint32_t window_rows, stream_layout layout)
    : block_rows_(std::move(block_rows)),
      seed_(seed),
      window_rows_(window_rows),
      batch_size_(layout.batch_size),
      blocks_(block_rows_.size()),
      block_starts_(block_rows_.size() + 1),
      streams_(std::min({layout.streams, layout.batch_size, window_rows})) {
  arrange_blocks(0);
  window_rows_ /= streams_.size();
  // One stream is the same whatever the batches, and is quickest to copy as a single one.
  if (streams_.size() == 1)
    batch_size_ = std::max<std::uint64_t>(rows(), 1);
  std::size_t first = 0;
  for (std::size_t number = 0; number < streams_.size(); ++number) {
    const std::size_t count =
        rows() / batch_size_ * even_part(batch_size_, streams_.size(), number).count +
        even_part(rows() % batch_size_, streams_.size(), number).count;
    streams_[number].line = {first, count};
    first += count;
  }
}

void row_order::locate(std::uint64_t epoch, std::uint64_t first, std::span<row_location> out) {
  if (first > rows() || out.size() > rows() - first)
    throw failure("cannot read {} rows from row {} of {}", out.size(), first, rows());
  if (!seed_) {
    copy_line(first, out);
    return;
  }
  if (epoch != epoch_)
    arrange_blocks(epoch);
  while (!out.empty()) {
    const std::uint64_t batch_number = first / batch_size_;
    const std::uint64_t start = batch_number * batch_size_;
    const range wanted{first - start, out.size()};
    for (std::size_t number = 0; number < streams_.size(); ++number) {
      const range slots = even_part(std::min(batch_size_, rows() - start), streams_.size(), number);
      const range taken = overlap(slots, wanted);
      const std::uint64_t earlier =
          batch_number * even_part(batch_size_, streams_.size(), number).count;
      copy_stream(number, earlier + taken.first - slots.first, out.first(taken.count));
      out = out.subspan(taken.count);
      first += taken.count;
    }
  }
}

void row_order::copy_stream(std::size_t number, std::uint64_t first, std::span<row_location> out) {
  while (!out.empty()) {
    if (streams_[number].window != first / window_rows_)
      arrange_window(number, first / window_rows_);
    const auto rest = std::span{streams_[number].shuffled}.subspan(first % window_rows_);
    const std::size_t count = std::min(rest.size(), out.size());
    std::copy_n(rest.begin(), count, out.begin());
    out = out.subspan(count);
    first += count;
  }
}

void row_order::arrange_blocks(std::uint64_t epoch) {
  std::iota(blocks_.begin(), blocks_.end(), 0U);
  if (seed_)
    shuffle(blocks_, random_stream(*seed_, "block order").branch(epoch));
  for (std::size_t place = 0; place < blocks_.size(); ++place)
    block_starts_[place + 1] = block_starts_[place] + block_rows_[blocks_[place]];
  epoch_ = epoch;
  for (stream& each : streams_)
    each.window.reset();
}

void row_order::arrange_window(std::size_t number, std::uint64_t window) {
  stream& own = streams_[number];
  const std::uint64_t first = window * window_rows_;
  own.shuffled.resize(std::min<std::uint64_t>(window_rows_, own.line.count - first));
  copy_line(own.line.first + first, own.shuffled);
  const random_stream random = random_stream(*seed_, "row order").branch(epoch_);
  shuffle(own.shuffled, random.branch(window * streams_.size() + number));
  own.window = window;
}

void row_order::copy_line(std::uint64_t first, std::span<row_location> out) const {
  const auto next_start = std::upper_bound(block_starts_.begin(), block_starts_.end(), first);
  auto place = static_cast<std::size_t>(next_start - block_starts_.begin()) - 1;
  std::uint64_t position = first;
  for (row_location& location : out) {
    while (position >= block_starts_[place + 1])
      ++place;
    location = {blocks_[place], static_cast<std::uint32_t>(position - block_starts_[place])};
    ++position;
  }
}

}  // namespace troupe::internal
