#include "learning/data/scan/training_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>

namespace troupe::internal {
namespace {

constexpr std::size_t shown_first_rows = 5;

std::vector<std::uint64_t> numbers_of_skipped(const set_blocks& blocks) {
  std::vector<std::uint64_t> numbers;
  std::uint32_t block = 0;
  std::uint64_t first = 0;
  for (const row_location skipped : blocks.skipped) {
    for (; block < skipped.block; ++block)
      first += blocks.rows[block];
    numbers.push_back(first + skipped.row);
  }
  return numbers;
}

/// Audits one file after another. Each audit is made when its file begins.
class audits_in_turn {
 public:
  audits_in_turn(std::span<const scanned_file> files, const row_format& format,
                 const reading_purpose& purpose)
      : files_(files), format_(format), purpose_(purpose), audit_(format.make_audit(purpose)) {}

  bool applies() const { return audit_ != nullptr; }

  void observe(const extracted_rows& rows, std::size_t row, std::uint64_t number) {
    for (; number >= files_.front().end_row; files_ = files_.subspan(1)) {
      require_sound();
      audit_ = format_.make_audit(purpose_);
    }
    audit_->observe(rows, row);
  }

  void require_sound() const {
    if (const std::string problem = audit_->finding(); !problem.empty())
      throw bad_input("{}: {}", files_.front().path.string(), problem);
  }

 private:
  std::span<const scanned_file> files_;
  const row_format& format_;
  const reading_purpose& purpose_;
  std::unique_ptr<file_audit> audit_;
};

}  // namespace

template <class Visit>
void training_rows::for_each_good_row(words_wanted words, Visit visit) const {
  auto skipped = skipped_.begin();
  extracted_->for_each_chunk(words, [&](const extracted_rows& rows, std::uint64_t first) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (skipped != skipped_.end() && *skipped == first + row)
        ++skipped;
      else
        visit(rows, row, first + row);
    }
  });
}

training_rows::training_rows(const scanned_set& set, const row_split& split,
                             negative_sampling sampling)
    : extracted_(set.extracted),
      files_(set.files),
      skipped_(numbers_of_skipped(set.blocks)),
      split_(split),
      sampling_(sampling) {
  if (split.is_ordered() && split.holds_out()) {
    ordered_.emplace(split.shares(), set.rows - skipped_.size(), [this](const auto& take) {
      for_each_good_row(words_wanted::none,
                        [&](const extracted_rows& rows, std::size_t row, std::uint64_t /*number*/) {
                          take(rows.order_values[row]);
                        });
    });
  }
  if (!chooses_training_rows())
    return;
  choices_.assign(ordered_ ? 3 : 1, row_choice(set.rows));
  // A bad row has no value to go by, and keeps its place among the training rows.
  for (const std::uint64_t row : skipped_) {
    if (ordered_ || split_.part_of(row) == data_part::train)
      choices_.front().add(row);
  }
}

void training_rows::observe(row_format& format, history_scan* history,
                            const reading_purpose& purpose) {
  audits_in_turn audits(files_, format, purpose);
  const bool observes = format.observed_words() > 0;
  if (!observes && !audits.applies() && history == nullptr && choices_.empty())
    return;
  const auto learn = [&](const extracted_rows& rows, std::size_t row, std::uint64_t number) {
    if (audits.applies())
      audits.observe(rows, row, number);
    data_part part = data_part::train;
    if (split_.holds_out())
      part = ordered_ ? ordered_->part_of(rows.order_values[row]) : split_.part_of(number);
    const bool trains = part == data_part::train;
    const float weight = rows.weights[row];
    // Negatives that are dropped count here too, so that sampling changes no statistic.
    if (observes)
      format.observe(rows.words_of(row), weight, trains);
    if (history != nullptr)
      history->add(rows.history_hash(row), trains);
    if (trains && sampling_.drops_rows() &&
        !sampling_.keeps(number, *format.labels().front().find(rows.label_of(row)), weight))
      return;
    if (const auto set = static_cast<std::size_t>(part); set < choices_.size())
      choices_[set].add(number);
  };
  const words_wanted to_observe = observes ? words_wanted::observed : words_wanted::none;
  for_each_good_row(audits.applies() ? words_wanted::all : to_observe, learn);
  if (audits.applies())
    audits.require_sound();
}

data_listing training_rows::show_first(const row_format& format) const {
  data_listing listing{"First rows, as parsed", {format.show(nullptr, 0)}};
  const auto wants_more = [&] { return listing.rows.size() <= shown_first_rows; };
  extracted_rows rows;
  chunk_window window;
  std::uint64_t number = 0;
  for (std::size_t piece = 0; piece < extracted_->pieces() && wants_more(); ++piece) {
    const std::size_t chunks = extracted_->piece_at(piece)->chunks.size();
    for (std::size_t chunk = 0; chunk < chunks && wants_more(); ++chunk) {
      extracted_->load(piece, chunk, words_wanted::all, window, rows);
      for (std::size_t row = 0; row < rows.size() && wants_more(); ++row) {
        if (!std::ranges::binary_search(skipped_, number++))
          listing.rows.push_back(format.show(&rows, row));
      }
    }
  }
  return listing;
}

void training_rows::divide(const std::shared_ptr<const dataset>& whole, job_data& data) {
  data.train = whole;
  if (!ordered_)
    split_.apply(data);
  const auto chosen = [&](data_part part) {
    return choices_[static_cast<std::size_t>(part)].view(whole, part);
  };
  if (chooses_training_rows())
    data.train = chosen(data_part::train);
  if (!ordered_)
    return;
  std::string note = fmt::format("data.split.by: holds out the last of the {} rows", whole->rows());
  if (split_.shares().validation > 0) {
    data.validation = chosen(data_part::validation);
    note += fmt::format(", {} for validation", data.validation->rows());
  }
  if (split_.shares().test > 0) {
    data.test = chosen(data_part::test);
    note += fmt::format(", {} for the test", data.test->rows());
  }
  data.notes.push_back(note);
}

}  // namespace troupe::internal
