#include "learning/data/text/text_dataset.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "config/names.hpp"
#include "learning/data/text/row_writer.hpp"

namespace troupe::internal {
namespace {

struct row_head {
  std::uint64_t words = 0;
  std::uint64_t text_bytes = 0;
  double number = 0;
  float weight = 0;
  std::uint32_t is_text = 0;
};

class text_dataset final : public dataset {
 public:
  text_dataset(scanned_set set, std::shared_ptr<const row_format> format,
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
    return store_->resident_bytes(set_.block_rows.size());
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
    block_store::held_blocks held;
    std::vector<ready_row> ready;
    for (const auto* row : store_->fetch(set_.first_block, rows, held)) {
      const bool is_bad = std::ranges::binary_search(set_.skipped, rows[ready.size()]);
      ready.push_back(is_bad
                          ? ready_row{}
                          : ready_row{row->words, *format_->labels().find(row->name), row->weight});
    }
    format_->finish(ready, out);
  }

  double weight(std::span<const row_location> rows) const override {
    block_store::held_blocks held;
    double sum = 0;
    for (const auto* row : store_->fetch(set_.first_block, rows, held))
      sum += row->weight;
    return sum;
  }

 private:
  scanned_set set_;
  std::shared_ptr<const row_format> format_;
  std::shared_ptr<const block_store> store_;
};

}  // namespace

void block_store::add(row_words words, const label& name, float weight) {
  append_bytes(
      row_head{words.size(), name.text.size(), name.number, weight, name.is_text ? 1U : 0U},
      open_block_);
  open_block_.append(name.text).append(reinterpret_cast<const char*>(words.data()),
                                       words.size_bytes());
}

void block_store::end_block() {
  places_.push_back(spill_.write(open_block_));
  cache_.add_block();
  bytes_ += open_block_.size();
  open_block_.clear();
}

std::shared_ptr<const std::vector<block_store::stored_row>> block_store::load(
    std::uint32_t block) const {
  std::string bytes;
  spill_.read(places_[block], bytes);
  auto rows = std::make_shared<std::vector<stored_row>>();
  for (const char* next = bytes.data(); next < bytes.data() + bytes.size();) {
    row_head head;
    std::memcpy(&head, next, sizeof head);
    stored_row& row = rows->emplace_back();
    row.name.is_text = head.is_text != 0;
    row.name.number = head.number;
    row.name.text.assign(next += sizeof head, head.text_bytes);
    row.weight = head.weight;
    row.words.resize(head.words);
    const std::size_t count = head.words * sizeof(std::uint64_t);
    std::copy_n(next += head.text_bytes, count, reinterpret_cast<char*>(row.words.data()));
    next += count;
  }
  return rows;
}

std::vector<const block_store::stored_row*> block_store::fetch(std::uint32_t first_block,
                                                               std::span<const row_location> rows,
                                                               held_blocks& held) const {
  std::vector<const stored_row*> found(rows.size());
  cache_.fetch(
      first_block, rows, held, [this](std::uint32_t block) { return load(block); },
      [&](std::size_t index, const auto& block) { found[index] = &block[rows[index].row]; });
  return found;
}

std::shared_ptr<const dataset> make_text_dataset(scanned_set set,
                                                 std::shared_ptr<const row_format> format,
                                                 std::shared_ptr<const block_store> store) {
  return std::make_shared<text_dataset>(std::move(set), std::move(format), std::move(store));
}

}  // namespace troupe::internal
