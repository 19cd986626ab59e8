#include "learning/data/csv/csv_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/csv/column_names.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t absent = csv_layout::absent;

class csv_parser final : public row_parser {
 public:
  csv_parser(csv_layout layout, const csv_expectation& expected, std::vector<std::size_t> kept)
      : layout_(std::move(layout)),
        cells_(expected.cells),
        quotes_are_given_(expected.dialect.quotes.has_value()),
        style_(expected.dialect.numbers_with(layout_.syntax.separator)),
        used_(layout_.cells),
        kept_(std::move(kept)) {
    for (std::size_t number = 0; number < layout_.places.size(); ++number) {
      const column& each = expected.columns.all[number];
      const std::size_t place = layout_.places[number];
      if (place < used_.size())
        used_[place] = true;
      if (each.is_input()) {
        (each.role == column_role::numeric ? numeric_ : categorical_).push_back(place);
      } else if (expected.labelled && each.role == column_role::label) {
        label_ = place;
      } else if (expected.labelled && expected.weights != weight_use::ignored) {
        weight_ = place;
        lacks_weights_ = place == absent;
      }
    }
    for (const std::size_t place : kept_)
      used_.at(place) = true;
  }

  const record_syntax& syntax() const override { return layout_.syntax; }

  void parse(std::string_view text, parsed_row& out) const override {
    split(text, out);
    out.point_cell = out.comma_cell = 0;
    out.numbers.resize(numeric_.size());
    for (std::size_t field = 0; field < numeric_.size(); ++field) {
      const parsed_number number = number_at(numeric_[field], out);
      if (number.status > number_status::missing)
        throw no_number(text, numeric_[field], out);
      out.numbers[field] = number.status == number_status::fine
                               ? number.value
                               : std::numeric_limits<double>::quiet_NaN();
    }
    out.categories.resize(categorical_.size());
    for (std::size_t field = 0; field < categorical_.size(); ++field)
      out.categories[field] = trim(out.cells[categorical_[field]]);
    out.respelt.clear();
    if (const auto rounded = cells_.respell(out.categories, text, style_, out.respelt))
      throw bad_row{column_at(categorical_[*rounded]), why_rounded(out.categories[*rounded])};
    out.weight = weight_ == absent ? 1 : weight_in(text, out);
    if (label_ != absent) {
      out.label_text = trim(out.cells[label_]);
      out.label_number = note_mark(cells_.label_number(out.label_text, style_), label_, out);
    }
  }

  float weight(std::string_view text, parsed_row& scratch) const override {
    if (weight_ == absent)
      return 1;
    split(text, scratch);
    return weight_in(text, scratch);
  }

  std::string label_column() const override { return column_at(label_); }

  std::string column_at(std::size_t cell) const override {
    const bool named = cell < layout_.names.size() && !layout_.names[cell].empty();
    return fmt::format("column {} ({})", cell + 1,
                       named ? excerpt(layout_.names[cell]) : fmt::format("index {}", cell));
  }

  std::string column_of_byte(std::string_view text, std::size_t byte) const override {
    parsed_row before;
    const bool whole = split_quietly(text.substr(0, byte), before) == split_status::fine;
    return column_at(before.cells.size() - (whole ? 1 : 0));
  }

  void check_lines(std::string_view text) const override {
    if (quotes_are_given_ || layout_.cells < 2)
      return;
    const std::string lines = unify_line_ends(text);
    std::size_t count = 0;
    std::size_t others = 0;
    bool numbers_fit = !numeric_.empty();
    thread_local parsed_row row;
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
      numbers_fit = numbers_fit && std::ranges::all_of(numeric_, [&](std::size_t place) {
                      return number_at(place, row).status == number_status::fine;
                    });
    }
    // A few short lines can have that many separators by chance, and many rows may have a bad one.
    if (count < 2 + 8 * others || (count * layout_.cells < 8 && !numbers_fit))
      return;
    throw bad_row{
        column_of_byte(text, text.find_first_of("\r\n")),
        fmt::format("a quote joins {} lines that each look like a row, which is ambiguous; "
                    "set data.quotes to false if quotes are plain text, or else to true",
                    count),
        false};
  }

  std::string shorten(std::string_view text, parsed_row& scratch) const override {
    if (split_quietly(text, scratch) != split_status::fine || scratch.cells.size() != layout_.cells)
      return {};
    std::string result;
    for (std::size_t place = 0; place < layout_.cells; ++place) {
      if (place > 0)
        result += layout_.syntax.separator;
      if (used_[place])
        append_cell(scratch.cells[place], layout_.syntax, result);
    }
    return result;
  }

  void keep(std::string_view /*text*/, const parsed_row& row,
            std::vector<std::string>& out) const override {
    for (const std::size_t place : kept_)
      out.emplace_back(place < row.cells.size() ? row.cells[place] : "");
  }

  std::string describe() const override {
    return fmt::format(
        "separator {}, {} columns, {}", describe_separator(layout_.syntax.separator), layout_.width,
        layout_.header_line == 0 ? "no header"
                                 : fmt::format("header on line {}", layout_.header_line));
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> lines;
    if (layout_.header_is_inferred)
      lines.push_back(
          fmt::format("line {} is taken as a header, by its looks", layout_.header_line));
    if (layout_.title_lines > 0)
      lines.push_back(fmt::format("ignored title lines above the header: {}", layout_.title_lines));
    if (lacks_weights_)
      lines.emplace_back("has no column of weights, so each row weighs 1");
    if (const auto names = ignored(); !names.empty())
      lines.push_back(fmt::format("ignored columns: {}", fmt::join(names, ", ")));
    return lines;
  }

 private:
  /// Takes `\"` for a quote only in a row that is bad otherwise.
  split_status split_quietly(std::string_view text, parsed_row& out) const {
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

  void split(std::string_view text, parsed_row& out) const {
    const split_status status = split_quietly(text, out);
    if (status == split_status::bad_quotes) {
      throw bad_row{column_at(out.cells.size()),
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

  bad_row wrong_count(std::size_t count, split_status status) const {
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

  parsed_number number_at(std::size_t place, parsed_row& row) const {
    return note_mark(cells_.number(trim(row.cells[place]), style_), place, row);
  }

  static parsed_number note_mark(parsed_number number, std::size_t place, parsed_row& row) {
    if (number.mark != 0)
      (number.mark == '.' ? row.point_cell : row.comma_cell) = place + 1;
    return number;
  }

  bad_row no_number(std::string_view text, std::size_t place, const parsed_row& row) const {
    const std::string_view cell = trim(row.cells[place]);
    const bool wordy = cell.find_first_of("0123456789") == std::string_view::npos;
    return {column_at(place),
            fmt::format(
                "{}{}{}", why_no_number(cell, style_), wordy ? ", or list it in data.missing" : "",
                text == layout_.first_row ? "; if this line is a header, set data.header" : ""),
            style_ != decimal_style::either || !is_grouped_number(cell)};
  }

  float weight_in(std::string_view text, parsed_row& row) const {
    const parsed_number number = number_at(weight_, row);
    if (number.status > number_status::missing)
      throw no_number(text, weight_, row);
    if (number.status == number_status::missing || number.value < 0) {
      throw bad_row{column_at(weight_), fmt::format("the weight \"{}\" is {}; give 0 or more",
                                                    excerpt(trim(row.cells[weight_])),
                                                    number.value < 0 ? "negative" : "missing")};
    }
    return static_cast<float>(number.value);
  }

  std::vector<std::string> ignored() const {
    constexpr std::size_t most_named = 50;
    std::vector<std::string> names;
    for (std::size_t place = 0; place < layout_.width; ++place) {
      const bool named = place < layout_.names.size() && !layout_.names[place].empty();
      if (!used_[place])
        names.push_back(named ? excerpt(layout_.names[place]) : fmt::format("index {}", place));
    }
    if (const std::size_t count = names.size(); count > most_named) {
      names.resize(most_named);
      names.push_back(fmt::format("and {} more", count - most_named));
    }
    return names;
  }

  csv_layout layout_;
  cell_rules cells_;
  bool quotes_are_given_;
  decimal_style style_;
  /// These are places among a row's cells.
  std::size_t label_ = absent;
  std::size_t weight_ = absent;
  bool lacks_weights_ = false;
  std::vector<std::size_t> numeric_;
  std::vector<std::size_t> categorical_;
  std::vector<bool> used_;
  std::vector<std::size_t> kept_;
};

}  // namespace

std::unique_ptr<row_parser> make_csv_parser(csv_layout layout, const csv_expectation& expected,
                                            const reading_purpose& purpose, const text_file& file) {
  std::vector<std::size_t> kept;
  const name_index lookup(layout.names);
  for (const std::string& name : purpose.keep) {
    std::uint64_t index = 0;
    if (const auto place = lookup.find(name)) {
      kept.push_back(*place);
    } else if (parse_index(name, index) && index < layout.width) {
      kept.push_back(index);
    } else if (layout.names.empty()) {
      throw bad_input(
          "{}: has no column \"{}\" to keep; it has no header, so give an index from 0 "
          "to {}",
          file.name(), excerpt(name), layout.width - 1);
    } else {
      throw bad_input("{}: to keep there is {}", file.name(), no_such_column(name, layout.names));
    }
  }
  return std::make_unique<csv_parser>(std::move(layout), expected, std::move(kept));
}

}  // namespace troupe::internal
