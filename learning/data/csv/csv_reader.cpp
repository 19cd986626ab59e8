#include "learning/data/csv/csv_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/csv/plain_lines.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t absent = csv_layout::absent;
constexpr std::size_t usual_room_cells = 16'384;
/// After a shorter run of plain lines, looking for another would cost more than it saves.
constexpr std::size_t least_useful_run = 4;

class csv_reader final : public table_reader {
 public:
  /// Without a layout, the file has no rows.
  csv_reader(text_file file, std::optional<csv_layout> layout, const csv_expectation& expected,
             std::span<const std::size_t> kept)
      : file_(std::move(file)),
        is_empty_(!layout),
        layout_(std::move(layout).value_or(csv_layout{})),
        cells_(expected.cells),
        quotes_are_given_(expected.dialect.quotes.has_value()),
        style_(expected.dialect.numbers_with(layout_.syntax.separator)),
        places_(layout_.places) {
    for (std::size_t number = 0; number < places_.size(); ++number) {
      const column& each = expected.columns.all[number];
      if (each.is_input() && each.holds_numbers && places_[number] != absent)
        numeric_.push_back(places_[number]);
    }
    places_.insert(places_.end(), kept.begin(), kept.end());
  }

  file_description describe() const override {
    file_description file{.name = file_.name(), .layout = file_.describe_encoding()};
    if (is_empty_)
      return file;
    file.layout += fmt::format(", separator {}, {} columns, {}",
                               describe_separator(layout_.syntax.separator), layout_.width,
                               layout_.header_line == 0
                                   ? "no header"
                                   : fmt::format("header on line {}", layout_.header_line));
    if (layout_.header_is_inferred)
      file.notes.push_back(
          fmt::format("line {} is taken as a header, by its looks", layout_.header_line));
    if (layout_.title_lines > 0)
      file.notes.push_back(
          fmt::format("ignored title lines above the header: {}", layout_.title_lines));
    if (const auto names = ignored(); !names.empty())
      file.notes.push_back(describe_ignored(names));
    return file;
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override {
    return file_.cut(is_empty_ ? UINT64_MAX : bytes);
  }
  std::optional<std::uint64_t> position() const override { return file_.position(); }
  piece_report report() const override { return file_.report(); }
  void seek(const file_piece& piece, std::uint64_t first_line) override {
    file_.seek(piece, first_line);
  }

  row_status next(std::size_t most, bool waits, column_batch& out) override {
    out.clear_rows();
    unquoted_.clear();
    doubtful_row_ = absent;
    row_text record;
    const row_status first =
        is_empty_ ? row_status::end : file_.next(layout_.syntax, record, waits);
    if (first != row_status::row)
      return first;
    std::size_t room = 0;
    bool seeks_runs = layout_.syntax.separator.size() == 1;
    do {
      // A short file of many columns needs no room for `most` rows.
      if (out.size() == room) {
        room = std::min(most, std::max(2 * room, usual_room_cells / (places_.size() + 1) + 1));
        resize_columns(room, out);
      }
      if (!take_plain_cells(record, out.size()))
        take_any_cells(record, out);
      if (record.text == layout_.first_row)
        doubtful_row_ = out.size();
      out.lines.push_back(record.line);
      out.line_counts.push_back(static_cast<std::uint32_t>(record.lines));
      if (seeks_runs && out.size() < room)
        seeks_runs = take_plain_lines(record, room - out.size(), out) >= least_useful_run;
    } while (out.size() < most && file_.next_at_hand(layout_.syntax, record) == row_status::row);
    resize_columns(out.size(), out);
    return row_status::row;
  }

  bool has_column(std::size_t wanted) const override {
    return is_empty_ || places_[wanted] != absent;
  }

  std::string column_title(std::size_t wanted) const override {
    return is_empty_ ? "" : column_at(places_[wanted]);
  }

  decimal_style numbers() const override { return style_; }

  std::string_view advice(std::size_t row) const override {
    return row == doubtful_row_ ? "; if this line is a header, set data.header" : "";
  }

 private:
  /// A wanted column that the file has.
  struct filled_column {
    std::size_t place = 0;
    std::string_view* texts = nullptr;
  };

  /// Cells are written in their places, so those of earlier rows need not be cleared.
  void resize_columns(std::size_t rows, column_batch& out) {
    out.columns.resize(places_.size());
    filled_.clear();
    for (std::size_t number = 0; number < places_.size(); ++number) {
      out.columns[number].texts.resize(rows);
      if (places_[number] < layout_.cells)
        filled_.push_back({places_[number], out.columns[number].texts.data()});
    }
  }

  /// Takes the lines that follow `last`, as long as they are good rows that need no closer look.
  std::size_t take_plain_lines(const row_text& last, std::size_t most, column_batch& out) {
    const std::string_view text = file_.text_at_hand();
    const line_shape usual{layout_.syntax.separator.front(), layout_.syntax.quotes, layout_.cells,
                           text.data() - last.text.data() == std::ssize(last.text) + 2};
    const std::size_t found = plain_.find(text, usual, most);
    const std::size_t first = out.size();
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (; count < found && is_usual_row(count); ++count) {
      bytes += plain_.line(count).size() + usual.end_bytes();
      out.lines.push_back(file_.line() + count);
    }
    out.line_counts.resize(first + count, 1);
    for (const filled_column each : filled_)
      plain_.copy_column(each.place, count, each.texts + first);
    file_.pass_rows(count, bytes);
    return count;
  }

  bool is_usual_row(std::size_t number) const {
    for (std::size_t place = layout_.width; place < layout_.cells; ++place) {
      if (!plain_.cell(number, place).empty())
        return false;
    }
    const std::string_view line = plain_.line(number);
    return is_row(line, layout_.syntax) && line != layout_.first_row;
  }

  /// Returns false, and takes none, unless the row is good and needs no unquoting.
  bool take_plain_cells(const row_text& record, std::size_t row) {
    const std::string& separator = layout_.syntax.separator;
    const char* const text = record.text.data();
    if (record.garbled || record.has_quotes || separator.size() != 1 ||
        bounds_.find(record.text, separator.front()) != layout_.cells)
      return false;
    for (std::size_t place = layout_.width; place < layout_.cells; ++place) {
      if (!bounds_.cell(text, place).empty())
        return false;
    }
    for (const filled_column each : filled_)
      each.texts[row] = bounds_.cell(text, each.place);
    return true;
  }

  void take_any_cells(const row_text& record, column_batch& out) {
    try {
      if (record.garbled) {
        split_ = {};
        throw row_problem{column_of_byte(record.text, count_character_bytes(record.text)),
                          std::string(not_utf8)};
      }
      if (record.lines > 1)
        check_lines(record.text);
      split(record.text, split_);
    } catch (row_problem& problem) {
      problem.row = static_cast<std::uint32_t>(out.size());
      out.problems.push_back(std::move(problem));
    }
    if (!split_.unquoted.empty())
      keep_unquoted();
    for (const filled_column each : filled_)
      each.texts[out.size()] = each.place < split_.cells.size() ? split_.cells[each.place] : "";
  }

  /// Moves the cells that splitting has rewritten out of the next row's way.
  void keep_unquoted() {
    const std::string_view before = split_.unquoted;
    const std::string_view after = unquoted_.emplace_back(before);
    for (std::string_view& cell : split_.cells) {
      if (!std::less{}(cell.data(), before.data()) &&
          std::less{}(cell.data(), before.data() + before.size()))
        cell = after.substr(cell.data() - before.data(), cell.size());
    }
  }

  std::string column_at(std::size_t cell) const {
    const bool named = cell < layout_.names.size() && !layout_.names[cell].empty();
    return fmt::format("column {} ({})", cell + 1,
                       named ? excerpt(layout_.names[cell]) : fmt::format("index {}", cell));
  }

  std::string column_of_byte(std::string_view text, std::size_t byte) const {
    split_record before;
    const bool whole = split_quietly(text.substr(0, byte), before) == split_status::fine;
    return column_at(before.cells.size() - (whole ? 1 : 0));
  }

  /// Refuses a row of several lines that is more likely several rows.
  void check_lines(std::string_view text) const {
    if (quotes_are_given_ || layout_.cells < 2)
      return;
    const std::string lines = unify_line_ends(text);
    std::size_t count = 0;
    std::size_t others = 0;
    bool numbers_fit = !numeric_.empty();
    split_record row;
    const record_syntax unquoted{layout_.syntax.separator};
    for (std::string_view rest = lines; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      split_cells(line, unquoted, quote_escape::doubled, row);
      if (row.cells.size() != layout_.cells) {
        others += trim(line).empty() ? 0 : 1;
        continue;
      }
      ++count;
      numbers_fit =
          numbers_fit && std::ranges::all_of(numeric_, [&](std::size_t place) {
            return cells_.number(trim(row.cells[place]), style_).status == number_status::fine;
          });
    }
    // A few short lines can have that many separators by chance, and many rows may have a bad one.
    if (count < 2 + 8 * others || (count * layout_.cells < 8 && !numbers_fit))
      return;
    throw row_problem{
        column_of_byte(text, text.find_first_of("\r\n")),
        fmt::format("a quote joins {} lines that each look like a row, which is ambiguous; "
                    "set data.quotes to false if quotes are plain text, or else to true",
                    count),
        false};
  }

  /// Takes `\"` for a quote only in a row that is bad otherwise.
  split_status split_quietly(std::string_view text, split_record& out) const {
    const auto fits = [&](split_status status) {
      return status == split_status::fine && out.cells.size() == layout_.cells;
    };
    const split_status status = split_cells(text, layout_.syntax, quote_escape::doubled, out);
    if (fits(status) || !may_have_backslashes(text, layout_.syntax))
      return status;
    if (fits(split_cells(text, layout_.syntax, quote_escape::backslash, out)))
      return split_status::fine;
    return split_cells(text, layout_.syntax, quote_escape::doubled, out);
  }

  void split(std::string_view text, split_record& out) const {
    const split_status status = split_quietly(text, out);
    if (status == split_status::bad_quotes) {
      throw row_problem{
          column_at(out.cells.size()),
          "a quote opens this cell, but none closes it at its end; close it and double "
          "any quote inside, or set data.quotes to false if quotes are plain text"};
    }
    if (out.cells.size() != layout_.cells || status != split_status::fine)
      throw wrong_count(out.cells.size(), status);
    for (std::size_t place = layout_.width; place < layout_.cells; ++place) {
      if (!trim(out.cells[place]).empty())
        throw wrong_count(place + 1, status);
    }
  }

  row_problem wrong_count(std::size_t count, split_status status) const {
    const std::size_t wanted = count == layout_.cells ? layout_.width : layout_.cells;
    return {column_at(std::min(count, wanted)),
            fmt::format("the row has {} field{}, but {} are expected, with the separator {}; {}",
                        status == split_status::fine ? std::to_string(count)
                                                     : fmt::format("over {}", most_columns),
                        count == 1 ? "" : "s", wanted, describe_separator(layout_.syntax.separator),
                        count > wanted ? "quote any cell that holds the separator"
                        : count == 1   ? "if it is no data, remove it or set data.comment"
                                       : "complete it")};
  }

  std::vector<std::string> ignored() const {
    std::vector<bool> is_used(layout_.width);
    for (const std::size_t place : places_) {
      if (place < is_used.size())
        is_used[place] = true;
    }
    std::vector<std::string> names;
    for (std::size_t place = 0; place < layout_.width; ++place) {
      const bool named = place < layout_.names.size() && !layout_.names[place].empty();
      if (!is_used[place])
        names.push_back(named ? excerpt(layout_.names[place]) : fmt::format("index {}", place));
    }
    return names;
  }

  text_file file_;
  bool is_empty_;
  csv_layout layout_;
  cell_rules cells_;
  bool quotes_are_given_;
  decimal_style style_;
  /// These are places among a row's cells.
  std::vector<std::size_t> places_;
  std::vector<std::size_t> numeric_;

  std::vector<filled_column> filled_;
  plain_lines plain_;
  cell_bounds bounds_;
  split_record split_;
  /// These two are of the last rows.
  std::deque<std::string> unquoted_;
  std::size_t doubtful_row_ = absent;
};

std::size_t place_to_keep(const wanted_column& kept, const csv_layout& layout,
                          const name_index& lookup, const text_file& file) {
  if (const auto place = lookup.find(kept.name))
    return *place;
  if (std::uint64_t index = 0; parse_index(kept.name, index) && index < layout.width)
    return index;
  if (!kept.is_required)
    return absent;
  if (layout.names.empty()) {
    throw bad_input(
        "{}: has no column \"{}\" to keep; it has no header, so give an index from 0 to {}",
        file.name(), excerpt(kept.name), layout.width - 1);
  }
  throw bad_input("{}: to keep there is {}", file.name(), no_such_column(kept.name, layout.names));
}

}  // namespace

std::unique_ptr<table_reader> open_csv(text_file file, const csv_expectation& expected,
                                       std::span<const wanted_column> kept) {
  std::optional<csv_layout> layout = find_layout(file, expected);
  std::vector<std::size_t> places;
  if (layout) {
    file.skip(layout->head_bytes);
    const name_index lookup(layout->names);
    for (const wanted_column& each : kept)
      places.push_back(place_to_keep(each, *layout, lookup, file));
  }
  return std::make_unique<csv_reader>(std::move(file), std::move(layout), expected, places);
}

}  // namespace troupe::internal
