#include "learning/data/row_mixing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "learning/base/random.hpp"
#include "learning/data/block_cache.hpp"
#include "learning/data/row_order.hpp"
#include "learning/data/spill_file.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t window_blocks = 64;

/// Calls `visit` with each list that a batch consists of.
template <class Visit>
void for_each_list(batch& rows, Visit visit) {
  visit(rows.labels);
  visit(rows.weights);
  for (std::size_t index = 0; index < rows.sources.size(); ++index) {
    visit(rows.sources[index]);
    visit(rows.keys[index].entries);
    visit(rows.keys[index].ends);
  }
}

std::string as_bytes(batch& rows) {
  std::string bytes;
  for_each_list(rows, [&](const auto& list) {
    const std::size_t count = list.size();
    bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
    bytes.append(reinterpret_cast<const char*>(list.data()), std::span{list}.size_bytes());
  });
  return bytes;
}

std::shared_ptr<const batch> from_bytes(std::string_view bytes, std::size_t source_count) {
  auto rows = std::make_shared<batch>();
  rows->clear(source_count);
  const auto take = [&bytes](std::span<std::byte> out) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(out.data()), out.size()));
  };
  for_each_list(*rows, [&](auto& list) {
    std::size_t count = 0;
    take(std::as_writable_bytes(std::span{&count, 1}));
    list.resize(count);
    take(std::as_writable_bytes(std::span{list}));
  });
  rows->rows = rows->weights.size();
  rows->label_count = rows->labels.size() / rows->rows;
  return rows;
}

void copy_row(const batch& from, std::size_t row, batch& out) {
  out.label_count = from.label_count;
  for (std::size_t label = 0; label < from.label_count; ++label)
    out.labels.push_back(from.labels[row * from.label_count + label]);
  out.weights.push_back(from.weights[row]);
  for (std::size_t index = 0; index < from.sources.size(); ++index) {
    const std::size_t width = from.sources[index].size() / from.rows;
    const auto values = std::span{from.sources[index]}.subspan(row * width, width);
    out.sources[index].insert(out.sources[index].end(), values.begin(), values.end());
    if (from.keys[index].ends.empty())
      continue;
    key_rows& keys = out.keys[index];
    const auto entries = from.keys[index].row(row);
    keys.entries.insert(keys.entries.end(), entries.begin(), entries.end());
    keys.ends.push_back(keys.entries.size());
  }
  ++out.rows;
}

/// The rows of another set in the order of one shuffle, converted, and cut into new blocks.
class mixed_dataset final : public dataset {
 public:
  mixed_dataset(const dataset& unmixed, std::shared_ptr<const dataset> original, std::uint64_t seed)
      : original_(std::move(original)),
        full_rows_(std::max(unmixed.window_rows() / window_blocks, 1U)) {
    row_order order(unmixed.block_rows(), seed, unmixed.window_rows());
    const std::vector<row_location> skipped = unmixed.skipped_rows();
    std::vector<row_location> locations;
    batch rows;
    for (std::uint64_t first = 0; first < order.rows(); first += locations.size()) {
      locations.resize(std::min<std::uint64_t>(full_rows_, order.rows() - first));
      order.locate(0, first, locations);
      for (std::uint32_t row = 0; row < locations.size(); ++row) {
        if (std::ranges::binary_search(skipped, locations[row]))
          skipped_.push_back({static_cast<std::uint32_t>(block_rows_.size()), row});
      }
      unmixed.read(locations, rows);
      const std::string bytes = as_bytes(rows);
      all_bytes_ += bytes.size();
      places_.push_back(spill_.write(bytes));
      block_rows_.push_back(static_cast<std::uint32_t>(rows.rows));
      cache_.add_block();
    }
  }

  const std::vector<source>& sources() const override { return original_->sources(); }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  std::uint64_t fingerprint() const override { return original_->fingerprint(); }
  std::vector<row_location> skipped_rows() const override { return skipped_; }
  std::uint32_t window_rows() const override { return full_rows_ * window_blocks; }

  std::uint64_t resident_bytes() const override {
    return original_->resident_bytes() +
           all_bytes_ / places_.size() * std::min(places_.size(), cached_blocks);
  }

  void require_labels_below(std::int64_t classes) const override {
    original_->require_labels_below(classes);
  }

  void read(std::span<const row_location> rows, batch& out) const override {
    out.clear(sources().size());
    for_each(rows, [&](const batch& block, std::size_t row) { copy_row(block, row, out); });
  }

  double weight(std::span<const row_location> rows) const override {
    double sum = 0;
    for_each(rows, [&](const batch& block, std::size_t row) { sum += block.weights[row]; });
    return sum;
  }

 private:
  template <class Visit>
  void for_each(std::span<const row_location> rows, Visit visit) const {
    block_cache<batch>::held_blocks held;
    std::vector<const batch*> blocks(rows.size());
    const auto load = [this](std::uint32_t block) {
      std::string bytes;
      spill_.read(places_[block], bytes);
      return from_bytes(bytes, sources().size());
    };
    cache_.fetch(0, rows, held, load,
                 [&](std::size_t index, const batch& block) { blocks[index] = &block; });
    for (std::size_t index = 0; index < rows.size(); ++index)
      visit(*blocks[index], rows[index].row);
  }

  std::shared_ptr<const dataset> original_;
  std::uint32_t full_rows_;
  std::vector<std::uint32_t> block_rows_;
  std::vector<row_location> skipped_;
  spill_file spill_;
  std::vector<byte_range> places_;
  std::uint64_t all_bytes_ = 0;
  block_cache<batch> cache_;
};

}  // namespace

void label_clustering::add(double label) {
  if (rows_ == 0)
    first_ = label;
  rows_ += 1;
  open_rows_ += 1;
  open_sum_ += label - first_;
  squares_ += (label - first_) * (label - first_);
}

void label_clustering::end_block() {
  if (open_rows_ == 0)
    return;
  blocks_ += 1;
  sum_ += open_sum_;
  block_squares_ += open_sum_ * open_sum_ / open_rows_;
  open_rows_ = open_sum_ = 0;
}

bool label_clustering::is_clustered() const {
  // The F ratio of an analysis of variance, which is near 1 for shuffled rows. At this limit, a
  // window's mean label strays twice as far as in a full shuffle.
  constexpr double limit = 4;
  const double between = block_squares_ - sum_ * sum_ / std::max(rows_, 1.0);
  const double within = squares_ - block_squares_;
  return blocks_ > 1 && between * (rows_ - blocks_) > limit * within * (blocks_ - 1);
}

std::shared_ptr<const dataset> mix_rows(std::shared_ptr<const dataset> rows, std::uint64_t seed) {
  // A pass divides the F ratio's excess by the blocks in a window, and the ratio is at most the
  // 1,024 rows of a block. So two passes are enough at any size.
  const random_stream seeds(seed, "mixing");
  const mixed_dataset once(*rows, rows, seeds.bits(0));
  return std::make_shared<mixed_dataset>(once, std::move(rows), seeds.bits(1));
}

}  // namespace troupe::internal
