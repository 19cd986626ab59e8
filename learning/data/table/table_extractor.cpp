#include "learning/data/table/table_extractor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cmath>
#include <optional>
#include <utility>

#include "config/names.hpp"
#include "learning/base/checksum.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/text/row_writer.hpp"

namespace troupe::internal {
namespace {

/// Rows are taken column by column, so a few must stay in the processor's cache meanwhile.
constexpr std::size_t usual_batch_cells = 8192;
constexpr std::size_t least_batch_rows = 16;

/// The keys' texts are kept of so many first rows, and then of one in `sparse_text_stride`.
constexpr std::uint64_t dense_text_rows = 256;
constexpr std::uint64_t sparse_text_stride = 127;
constexpr std::size_t longest_key_text = 260;

std::uint64_t seed_of_targets(std::span<const label> names, float weight) {
  std::uint64_t seed = std::bit_cast<std::uint32_t>(weight);
  for (const label& name : names) {
    const std::array words{std::bit_cast<std::uint64_t>(name.number), seed};
    seed = hash_words(words, name.text.empty() ? 0 : key_seed(name.text));
  }
  return seed;
}

class table_extractor final : public row_reader {
 public:
  table_extractor(const std::filesystem::path& path, table_columns columns,
                  const feature_set& features, const feature_set* history,
                  const table_reading& reading, const reading_purpose& purpose)
      : columns_(std::move(columns)),
        file_(path, columns_, reading, purpose),
        features_(features),
        history_(history),
        reading_(reading),
        keeps_content_(purpose.keeps_content),
        reads_labels_(place_of(column_role::label).has_value()),
        weight_(place_of(column_role::weight)),
        group_(place_of(column_role::group)),
        order_(place_of(column_role::order)) {}

  file_description describe() const override {
    file_description file = file_.reader().describe();
    for (std::size_t number = 0; number < label_count(); ++number)
      file.label_columns.push_back(reads_labels_ ? file_.title(number) : "");
    for (std::size_t number = 0; number < first_with(column_role::numeric); ++number) {
      const column& each = columns_.all[number];
      if (each.need != column_need::if_present || file_.has(number))
        continue;
      file.notes.push_back(
          each.role == column_role::weight
              ? "has no column of weights, so each row weighs 1"
              : fmt::format("has no column \"{}\", so its rows cannot be compared with those of "
                            "the earlier runs that read it",
                            excerpt(each.title())));
    }
    return file;
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override {
    return file_.reader().cut(bytes);
  }

  void seek(const file_piece& piece, std::uint64_t first_line) override {
    file_.reader().seek(piece, first_line);
    rows_before_ = piece.first == 0 ? 0 : dense_text_rows;
  }

  std::optional<std::uint64_t> position() const override { return file_.reader().position(); }
  piece_report report() const override { return file_.reader().report(); }

  row_status next(std::size_t most, bool waits, extracted_rows& out) override {
    row_writer writer(out, keeps_content_, label_count());
    const std::size_t width = std::max(features_.fixed_words(), columns_.all.size());
    // A power of two divides a chunk, so that the columns keep their length.
    const std::size_t usual = std::bit_floor(std::max(usual_batch_cells / width, least_batch_rows));
    const row_status found = file_.next(std::min(most, usual), waits);
    if (found != row_status::row)
      return found;
    extract();
    out.lines = file_.rows().lines;
    out.line_counts = file_.rows().line_counts;
    keep_cells(out);
    auto unread = file_.rows().problems.begin();
    for (std::size_t row = 0; row < out.size(); ++row) {
      if (!work_.states[row].is_bad)
        add_row(row, writer, out);
      else
        writer.add_bad_row(work_.states[row].fault_number == 0 ? *unread++ : problem_of(row));
    }
    add_optional_arrays(out);
    rows_before_ += out.size();
    return found;
  }

 private:
  /// What a row has beside its features and labels.
  struct row_targets {
    float weight = 1;
    std::uint64_t group = 0;
    double order = 0;
    std::uint64_t history_hash = 0;
  };

  std::size_t label_count() const { return reading_.labels.size(); }

  std::span<const label> labels_of_row(std::size_t row) const {
    return std::span{names_}.subspan(row * label_count(), label_count());
  }

  std::size_t first_with(column_role role) const {
    return columns_.with_role(role).data() - columns_.all.data();
  }

  /// Nothing if it is not read.
  std::optional<std::size_t> place_of(column_role role) const {
    const std::span<const column> found = columns_.with_role(role);
    if (found.empty() || found.front().need == column_need::unused || !file_.has(first_with(role)))
      return std::nullopt;
    return first_with(role);
  }

  bool is_sampled(std::size_t row) const {
    return rows_before_ + row < dense_text_rows ||
           (rows_before_ + row + 1) % sparse_text_stride == 0;
  }

  void extract() {
    const std::size_t count = file_.rows().size();
    work_.begin(file_.cells(), first_with(column_role::numeric), count, features_.fixed_words());
    for (std::size_t row = 0; row < count; ++row) {
      if (keeps_content_ || is_sampled(row))
        work_.sample(row);
    }
    for (const row_problem& problem : file_.rows().problems)
      work_.states[problem.row].is_bad = true;
    features_.extract(work_);
    if (work_.sampled_rows.size() > 1)
      std::ranges::stable_sort(work_.texts, {}, &key_text::row);
    targets_.assign(count, {});
    names_.clear();
    names_.resize(count * label_count());
    extract_targets();
    if (history_ != nullptr) {
      witnessed_.begin(file_.cells(), first_with(column_role::witness), count,
                       history_->fixed_words());
      history_->extract(witnessed_);
    }
  }

  void extract_targets() {
    const auto for_each_cell = [this](std::optional<std::size_t> place, auto visit) {
      if (!place)
        return;
      const column_cells& cells = file_.cells()[*place];
      work_.for_each_row(*place, [&](std::size_t row) { visit(cells, cells.single(row), row); });
    };
    for_each_cell(weight_, [&](const column_cells& cells, std::size_t value, std::size_t row) {
      const double weight = work_.number_at(*weight_, row);
      if (!(weight >= 0)) {
        throw cell_problem{fmt::format("the weight \"{}\" is {}; give 0 or more",
                                       excerpt(cells.text(value, storage_)),
                                       weight < 0 ? "negative" : "missing")};
      }
      targets_[row].weight = static_cast<float>(weight);
    });
    for (std::size_t number = 0; reads_labels_ && number < label_count(); ++number)
      work_.for_each_row(number, [&](std::size_t row) { extract_label(number, row); });
    for_each_cell(group_, [&](const column_cells& cells, std::size_t value, std::size_t row) {
      const std::string_view name = cells.category(value, storage_);
      targets_[row].group = name.empty() ? 0 : hash_key(name, 0);
    });
    for_each_cell(order_, [&](const column_cells& cells, std::size_t value, std::size_t row) {
      targets_[row].order = cells.order_value(value);
    });
  }

  void extract_label(std::size_t number, std::size_t row) {
    const column_cells& cells = file_.cells()[number];
    const label_map& labels = reading_.labels[number];
    const std::string_view text = cells.text(cells.single(row), storage_);
    label& name = names_[row * label_count() + number];
    const unsigned digit = text.size() == 1 ? static_cast<unsigned char>(text[0]) - 0x30U : 10;
    if (digit <= 9 && plain_digits_[number][digit]) {
      name.number = digit;
      return;
    }
    const parsed_number parsed = reading_.cells.label_number(text, cells.style());
    work_.note_mark(parsed, number, row);
    name = labels.read(text, parsed);
    if (labels.is_lacking(name, parsed))
      name = label::missing();
    else if (std::string reason = why_bad_label(labels, name, text, parsed); !reason.empty())
      throw cell_problem{std::move(reason)};
    else if (digit <= 9)
      plain_digits_[number][digit] = !name.is_text && name.text.empty();
  }

  void keep_cells(extracted_rows& out) {
    const std::size_t first = columns_.all.size();
    const std::size_t count = file_.cells().size() - first;
    out.kept.resize(out.size() * count);
    for (std::size_t number = 0; number < count; ++number) {
      for (std::size_t row = 0; row < out.size(); ++row) {
        try {
          out.kept[row * count + number] = file_.cells()[first + number].spell(row);
        } catch (const cell_problem& problem) {
          const file_description file = file_.reader().describe();
          throw bad_input("{}, {} {}, {}: {}", file.name, file.unit, out.lines[row],
                          file_.title(first + number), problem.reason);
        }
      }
    }
  }

  row_problem problem_of(std::size_t row) const {
    const auto& [number, problem] = work_.faults[work_.states[row].fault_number - 1];
    return {file_.title(number),
            problem.reason + std::string(problem.is_no_number ? file_.reader().advice(row) : ""),
            problem.may_be_skipped};
  }

  void add_row(std::size_t row, row_writer& writer, extracted_rows& out) {
    row_targets& own = targets_[row];
    const std::uint64_t seed = seed_of_targets(labels_of_row(row), own.weight);
    const std::size_t first = out.words.size();
    features_.append_words(work_, row, out.words);
    const std::size_t cells = out.words.size() - first;
    std::uint64_t hash = own.history_hash =
        checksum_of(std::as_bytes(std::span{out.words}.subspan(first)), seed);
    if (history_ != nullptr) {
      witnessed_words_.clear();
      history_->append_words(witnessed_, row, witnessed_words_);
      own.history_hash = checksum_of(std::as_bytes(std::span{witnessed_words_}), seed);
    }
    if (has_groups_) {
      out.words.push_back(own.group);
      hash = hash_words({&own.group, 1}, hash);
    }
    if (keeps_content_)
      add_content(row, hash, out.content);
    note_marks(row, out);
    writer.end_row(labels_of_row(row), own.weight, hash, cells);
  }

  void add_content(std::size_t row, std::uint64_t hash, std::string& out) const {
    begin_content(labels_of_row(row).front(), targets_[row].weight, out);
    const bool is_short = features_.all().back()->is_short() && !group_;
    if (is_short) {
      for (const std::uint64_t word : work_.fixed_of(row).first(features_.numbers().size()))
        append_bytes(word, out);
      for (auto each = std::ranges::lower_bound(work_.texts, row, {}, &key_text::row);
           each != work_.texts.end() && each->row == row; ++each)
        out.append(each->text).push_back('\0');
    }
    append_bytes(is_short ? 0 : hash, out);
  }

  void note_marks(std::size_t row, extracted_rows& out) {
    const auto note = [&](std::uint32_t counted, std::optional<marked_number>& first) {
      if (counted == 0 || first)
        return;
      const column_cells& cells = file_.cells()[counted - 1];
      first = marked_number{static_cast<std::uint32_t>(row), file_.title(counted - 1),
                            std::string(cells.text(cells.single(row), storage_))};
    };
    note(work_.states[row].point_column, out.with_point);
    note(work_.states[row].comma_column, out.with_comma);
  }

  void add_optional_arrays(extracted_rows& out) {
    for (const row_targets& own : targets_) {
      if (order_)
        out.order_values.push_back(own.order);
      if (history_ != nullptr || group_)
        out.history_hashes.push_back(own.history_hash);
    }
    for (key_text& each : work_.texts) {
      if (is_sampled(each.row) && !work_.states[each.row].is_bad)
        out.key_texts.push_back({each.row, each.feature, each.text.substr(0, longest_key_text)});
    }
  }

  table_columns columns_;
  table_file file_;
  const feature_set& features_;
  const feature_set* history_;
  table_reading reading_;
  bool keeps_content_;
  /// True also where the column is not read.
  bool has_groups_ = !columns_.with_role(column_role::group).empty();
  /// They are the first columns.
  bool reads_labels_;
  /// Places among the columns.
  std::optional<std::size_t> weight_;
  std::optional<std::size_t> group_;
  std::optional<std::size_t> order_;

  /// As far as sampling is concerned.
  std::uint64_t rows_before_ = 0;
  extraction work_;
  extraction witnessed_;
  std::vector<row_targets> targets_;
  /// [rows, label_count].
  std::vector<label> names_;
  /// For each label, the digits that have turned out to be good, and to stand for their numbers.
  std::vector<std::bitset<10>> plain_digits_ = std::vector<std::bitset<10>>(label_count());
  std::vector<std::uint64_t> witnessed_words_;
  std::string storage_;
};

}  // namespace

std::unique_ptr<row_reader> open_table(const std::filesystem::path& file, table_columns columns,
                                       const feature_set& features, const feature_set* history,
                                       const table_reading& reading,
                                       const reading_purpose& purpose) {
  return std::make_unique<table_extractor>(file, std::move(columns), features, history, reading,
                                           purpose);
}

}  // namespace troupe::internal
