#include "learning/data/text/text_dataset.hpp"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/base/prefetch.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t prefetched_row_bytes = 512;

class text_dataset final : public dataset {
 public:
  text_dataset(scanned_set set, std::shared_ptr<const text_format> format,
               std::shared_ptr<const block_store> store)
      : set_(std::move(set)), format_(std::move(format)), store_(std::move(store)) {}

  const std::vector<source>& sources() const override { return format_->sources(); }
  const std::vector<std::uint32_t>& block_rows() const override { return set_.block_rows; }
  std::vector<row_location> skipped_rows() const override { return set_.skipped; }

  std::uint64_t fingerprint() const override {
    const std::string settings = fmt::format("{{{}}}", format_->json_members());
    return XXH3_64bits_withSeed(settings.data(), settings.size(), set_.content_hash);
  }

  std::uint64_t resident_bytes() const override {
    return store_->resident_bytes(set_.first_block, set_.block_rows.size());
  }

  /// Full blocks that are all alike make a window of 64. Others may crowd, and get more room.
  std::uint32_t window_rows() const override {
    const auto full = std::span{set_.block_rows}.first(set_.block_rows.size() - 1);
    if (set_.block_rows.size() <= cached_blocks)
      return dataset::window_rows();
    const bool alike = std::ranges::min(full) == std::ranges::max(full);
    return (set_.rows - set_.block_rows.back()) * (alike ? 64 : 48) / full.size();
  }

  void require_labels_below(std::int64_t classes) const override {
    if (format_->labels().kind() != label_kind::classes)
      return;
    for (const auto& [name, seen] : set_.labels) {
      const auto number = static_cast<std::int64_t>(*format_->labels().find(name));
      if (number < classes)
        continue;
      throw bad_input(
          "{}: {}: the label \"{}\" is class {}, but the model has {} classes (0 to {}); these "
          "labels need a last layer of {} units",
          set_.key, seen.first_place, excerpt(name.spelling()), number, classes, classes - 1,
          format_->classes().size());
    }
  }

  void read(std::span<const row_location> rows, batch& out) const override {
    out.clear(sources().size());
    const label_map& labels = format_->labels();
    for_each(rows, [&](const stored_row* stored, parsed_row& row) {
      if (stored == nullptr) {
        format_->add_skipped_row(out);
        return;
      }
      stored->parser->parse(stored->text, row);
      format_->add_row(row, *labels.find(labels.read(row.label_text, row.label_number)), out);
    });
  }

  double weight(std::span<const row_location> rows) const override {
    if (!set_.has_weights) {
      return static_cast<double>(
          std::ranges::count_if(rows, [&](row_location row) { return !is_skipped(row); }));
    }
    double sum = 0;
    for_each(rows, [&](const stored_row* stored, parsed_row& scratch) {
      sum += stored == nullptr ? 0 : stored->parser->weight(stored->text, scratch);
    });
    return sum;
  }

 private:
  bool is_skipped(row_location row) const { return std::ranges::binary_search(set_.skipped, row); }

  /// Calls `visit(row, scratch)` in order, with null for a skipped row.
  template <class Visit>
  void for_each(std::span<const row_location> rows, Visit visit) const {
    constexpr std::size_t lead = 2;
    thread_local block_store::fetched_rows fetched;
    thread_local parsed_row scratch;
    store_->fetch(set_.first_block, rows, fetched);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (index + lead < rows.size()) {
        const std::string_view ahead = fetched.rows[index + lead].text;
        prefetch(ahead.data(), std::min(ahead.size(), prefetched_row_bytes));
      }
      visit(is_skipped(rows[index]) ? nullptr : &fetched.rows[index], scratch);
    }
    fetched.blocks.clear();
  }

  scanned_set set_;
  std::shared_ptr<const text_format> format_;
  std::shared_ptr<const block_store> store_;
};

}  // namespace

std::shared_ptr<const dataset> make_text_dataset(scanned_set set,
                                                 std::shared_ptr<const text_format> format,
                                                 std::shared_ptr<const block_store> store) {
  return std::make_shared<text_dataset>(std::move(set), std::move(format), std::move(store));
}

}  // namespace troupe::internal
