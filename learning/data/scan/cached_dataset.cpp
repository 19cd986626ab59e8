#include "learning/data/scan/cached_dataset.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/data/text/label_memo.hpp"

namespace troupe::internal {
namespace {

// These decide the order of rows.
constexpr std::uint32_t stream_count = 16;
constexpr std::size_t most_blocks_in_one_window = 80;

class cached_dataset final : public ready_dataset {
 public:
  cached_dataset(scanned_set set, std::shared_ptr<const row_format> fitted, bool has_streams)
      : ready_dataset(std::move(fitted), std::exchange(set.blocks, {})),
        set_(std::move(set)),
        has_streams_(has_streams) {
    std::uint64_t first = 0;
    for (const std::uint32_t count : block_rows())
      first_rows_.push_back(std::exchange(first, first + count));
  }

  std::uint64_t fingerprint() const override {
    const std::string settings = fmt::format("{{{}}}", format()->json_members());
    return XXH3_64bits_withSeed(settings.data(), settings.size(), set_.content_hash);
  }

  std::uint64_t resident_bytes() const override {
    return set_.extracted->index_bytes() + held_block_bytes(set_.extracted->word_bytes());
  }

  /// Full blocks that are all alike make a window of 64. Others may crowd, and get more room.
  std::uint32_t window_rows() const override {
    const std::vector<std::uint32_t>& blocks = block_rows();
    if (blocks.size() <= most_blocks_in_one_window)
      return default_window_rows;
    const auto full = std::span{blocks}.first(blocks.size() - 1);
    const bool alike = std::ranges::min(full) == std::ranges::max(full);
    return (set_.rows - blocks.back()) * (alike ? 64 : 48) / full.size();
  }

  std::uint32_t most_streams() const override {
    return has_streams_ && set_.rows > default_window_rows ? stream_count : 1;
  }

  void require_labels_below(std::int64_t classes) const override {
    const label_map& labels = format()->labels().front();
    if (labels.kind() != label_kind::classes)
      return;
    for (const auto& [name, seen] : set_.labels.front().counts) {
      const auto number = static_cast<std::int64_t>(*labels.find(name));
      if (number < classes)
        continue;
      throw bad_input(
          "{}: {}: the label \"{}\" is class {}, but the model has {} classes (0 to {}); these "
          "labels need a last layer of {} units",
          set_.key, seen.first_place, excerpt(name.spelling()), number, classes, classes - 1,
          labels.classes().size());
    }
  }

 private:
  ready_block load(std::uint32_t block, bool with_words) const override {
    const label_maps& labels = format()->labels();
    // Reserved whole, since rows point into it.
    const auto later = std::make_shared<std::vector<float>>();
    later->reserve(block_rows()[block] * (labels.size() - 1));
    ready_block result{.owners = {later}};
    result.rows.reserve(block_rows()[block]);
    std::vector<label_memo<float>> targets(labels.size());
    const auto target_of = [&](const extracted_rows& rows, std::size_t row, std::size_t number) {
      return targets[number].get(rows, row, number,
                                 [&](const label& name) { return *labels[number].find(name); });
    };
    for (mapped_rows& part :
         set_.extracted->map({first_rows_[block], block_rows()[block]}, with_words)) {
      for (std::size_t row = part.wanted.first; row < part.wanted.end(); ++row) {
        const bool is_good = !is_skipped({block, static_cast<std::uint32_t>(result.rows.size())});
        ready_row& ready = result.rows.emplace_back();
        if (is_good)
          ready.weight = part.table.weights[row];
        if (is_good && with_words) {
          ready.words = part.words_of(row);
          ready.label = target_of(part.table, row, 0);
          ready.later_labels = later->data() + later->size();
          for (std::size_t number = 1; number < labels.size(); ++number)
            later->push_back(target_of(part.table, row, number));
        }
      }
      result.owners.push_back(std::move(part.owner));
    }
    return result;
  }

  scanned_set set_;
  bool has_streams_;
  std::vector<std::uint64_t> first_rows_;
};

}  // namespace

std::shared_ptr<const ready_dataset> make_cached_dataset(scanned_set set,
                                                         std::shared_ptr<const row_format> format,
                                                         bool has_streams) {
  return std::make_shared<cached_dataset>(std::move(set), std::move(format), has_streams);
}

}  // namespace troupe::internal
