#include "learning/data/scan/row_mixing.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "learning/base/random.hpp"
#include "learning/data/dataset_view.hpp"
#include "learning/data/row_order.hpp"
#include "learning/data/scan/byte_archive.hpp"
#include "learning/data/spill_file.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t window_blocks = 64;

/// A block as the temporary file holds it.
struct packed_block {
  void add(const ready_row& row, std::size_t label_count) {
    words.insert(words.end(), row.words.begin(), row.words.end());
    word_counts.push_back(static_cast<std::uint32_t>(row.words.size()));
    row.append_labels(label_count, labels);
    weights.push_back(row.weight);
  }

  void visit(auto&& archive) { archive(words, word_counts, labels, weights); }

  std::vector<std::uint64_t> words;
  std::vector<std::uint32_t> word_counts;
  std::vector<float> labels;
  std::vector<float> weights;
};

/// Rows in the order of one shuffle, cut into new blocks.
struct shuffled_copy {
  /// `unmixed` is `whole`, or a `subset_view` of it.
  shuffled_copy(const dataset& unmixed, const ready_dataset& whole, std::uint64_t seed)
      : full_rows(std::max(unmixed.window_rows() / window_blocks, 1U)),
        blocks{.has_weights = whole.has_weights()} {
    const auto* const subset = dynamic_cast<const subset_view*>(&unmixed);
    row_order order(unmixed.block_rows(), seed, unmixed.window_rows());
    const std::vector<row_location> skipped = unmixed.skipped_rows();
    std::vector<row_location> locations;
    ready_dataset::fetched_rows fetched;
    for (std::uint64_t first = 0; first < order.rows(); first += locations.size()) {
      locations.resize(std::min<std::uint64_t>(full_rows, order.rows() - first));
      order.locate(0, first, locations);
      whole.fetch(subset != nullptr ? subset->in_whole(locations) : locations, fetched);
      packed_block packed;
      for (std::uint32_t row = 0; row < locations.size(); ++row) {
        packed.add(fetched.rows[row], whole.format()->labels().size());
        if (std::ranges::binary_search(skipped, locations[row]))
          blocks.skipped.push_back({static_cast<std::uint32_t>(blocks.rows.size()), row});
      }
      std::string bytes;
      packed.visit(archive_writer(bytes));
      all_bytes += bytes.size();
      places.push_back(spill.write(bytes));
      blocks.rows.push_back(static_cast<std::uint32_t>(locations.size()));
    }
  }

  std::uint32_t full_rows;
  set_blocks blocks;
  spill_file spill;
  std::vector<byte_range> places;
  std::uint64_t all_bytes = 0;
};

class mixed_dataset final : public ready_dataset {
 public:
  mixed_dataset(shuffled_copy copy, std::shared_ptr<const row_format> fitted,
                std::shared_ptr<const dataset> original)
      : ready_dataset(std::move(fitted), std::exchange(copy.blocks, {})),
        copy_(std::move(copy)),
        original_(std::move(original)) {}

  std::uint64_t fingerprint() const override { return original_->fingerprint(); }
  std::uint32_t window_rows() const override { return copy_.full_rows * window_blocks; }
  std::uint32_t most_streams() const override { return original_->most_streams(); }

  std::uint64_t resident_bytes() const override {
    return original_->resident_bytes() + held_block_bytes(copy_.all_bytes);
  }

  void require_labels_below(std::int64_t classes) const override {
    original_->require_labels_below(classes);
  }

 private:
  ready_block load(std::uint32_t block, bool /*with_words*/) const override {
    std::string bytes;
    copy_.spill.read(copy_.places[block], bytes);
    const auto packed = std::make_shared<packed_block>();
    packed->visit(archive_reader(bytes));
    ready_block result{.owners = {packed}};
    row_words rest = packed->words;
    for (std::size_t row = 0; row < packed->weights.size(); ++row) {
      const float* const labels = &packed->labels[row * format()->labels().size()];
      result.rows.push_back(
          {rest.first(packed->word_counts[row]), *labels, packed->weights[row], labels + 1});
      rest = rest.subspan(packed->word_counts[row]);
    }
    return result;
  }

  shuffled_copy copy_;
  std::shared_ptr<const dataset> original_;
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

std::shared_ptr<const dataset> mix_rows(const std::shared_ptr<const dataset>& rows,
                                        const ready_dataset& whole, std::uint64_t seed) {
  // A pass divides the F ratio's excess by the blocks in a window, and the ratio is at most the
  // 1,024 rows of a block. So two passes are enough at any size.
  const random_stream seeds(seed, "mixing");
  const mixed_dataset once(shuffled_copy(*rows, whole, seeds.bits(0)), whole.format(), rows);
  return std::make_shared<mixed_dataset>(shuffled_copy(once, once, seeds.bits(1)), whole.format(),
                                         rows);
}

}  // namespace troupe::internal
