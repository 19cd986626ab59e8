#include "learning/data/libsvm/feature_parser.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/libsvm/entry_row.hpp"

namespace troupe::internal {
namespace {

enum class line_part : std::uint8_t { label, qid, comment };

bool is_space(char byte) {
  return byte == ' ' || byte == '\t';
}

/// Takes digits and a colon off the front of `word`.
bool take_index(std::string_view& word, std::uint64_t& out) {
  constexpr std::size_t safe_digits = 19;
  std::size_t count = 0;
  for (out = 0; count < word.size() && word[count] >= '0' && word[count] <= '9'; ++count)
    out = out * 10 + static_cast<std::uint64_t>(word[count] - '0');
  if (count == 0 || count == word.size() || word[count] != ':' ||
      (count > safe_digits && !parse_index(word.substr(0, count), out)))
    return false;
  word.remove_prefix(count + 1);
  return true;
}

/// A line's fields. Its label points into the line.
struct parsed_line {
  std::string_view label_text;
  parsed_number label_number;
  float weight = 1;
  /// With indices in the numbering of the training files.
  std::vector<key_entry> features;
};

class feature_parser {
 public:
  feature_parser(feature_dialect dialect, cell_rules cells, bool labelled,
                 std::vector<line_part> kept)
      : dialect_(std::move(dialect)),
        cells_(std::move(cells)),
        labelled_(labelled),
        syntax_{.comment = dialect_.comment},
        kept_(std::move(kept)) {}

  const record_syntax& syntax() const { return syntax_; }

  /// Throws `row_problem`.
  void parse(std::string_view text, parsed_line& out) const {
    std::string_view rest = text.substr(0, comment_start(text));
    const std::string_view head = take_head(rest);
    if (head.empty() && labelled_ && rest.find(':') != std::string_view::npos) {
      throw row_problem{
          label_column(),
          "the label is missing; every row needs one. If the first word is a label and "
          "its weight, set data.label_weights to true"};
    }
    out.label_text = label_in(head);
    out.label_number = cells_.label_number(out.label_text, decimal_style::point);
    if (out.label_number.status == number_status::malformed &&
        out.label_text.find_first_of(",;") != std::string_view::npos) {
      throw row_problem{
          label_column(),
          fmt::format("\"{}\" is not one label; give each row one, and check data.format",
                      excerpt(out.label_text))};
    }
    out.weight = weight_in(text, head);
    out.features.clear();
    std::string_view zero;
    for (std::string_view word = take_word(rest); !word.empty(); word = take_word(rest)) {
      if (!word.starts_with("qid:")) {
        if (out.features.emplace_back(parse_entry(text, word)).key == 0 && zero.empty())
          zero = word;
      } else if (std::uint64_t query = 0; !parse_index(word.substr(4), query)) {
        throw blame(text, word, "is not qid: and a whole number; correct it");
      }
    }
    if (!zero.empty() && dialect_.doubts_zero)
      throw doubt(text, zero, out);
  }

  static std::string label_column() { return "column 1"; }

  /// Counts characters, as editors do.
  static std::string column_of_byte(std::string_view text, std::size_t byte) {
    return fmt::format("column {}", 1 + std::ranges::count_if(text.substr(0, byte), [](char each) {
                                      return (static_cast<unsigned char>(each) & 0xC0U) != 0x80;
                                    }));
  }

  void keep(std::string_view text, std::vector<std::string>& out) const {
    const std::size_t comment = comment_start(text);
    for (const line_part part : kept_) {
      std::string_view rest = text.substr(0, comment);
      if (part == line_part::label) {
        out.emplace_back(label_in(take_head(rest)));
      } else if (part == line_part::qid) {
        rest.remove_prefix(std::min(rest.find("qid:"), rest.size()));
        out.emplace_back(rest.empty() ? rest : take_word(rest).substr(4));
      } else {
        out.emplace_back(comment == std::string_view::npos
                             ? ""
                             : trim(text.substr(comment + syntax_.comment.size())));
      }
    }
  }

 private:
  std::size_t comment_start(std::string_view text) const { return text.find(syntax_.comment); }

  /// The label with any weight. Empty if the line begins with a feature.
  std::string_view take_head(std::string_view& rest) const {
    std::string_view after = rest;
    const std::string_view word = take_word(after);
    const auto colons = std::ranges::count(word, ':');
    if (colons > (dialect_.has_label_weights ? 1 : 0) || word.starts_with("qid:"))
      return {};
    rest = after;
    return word;
  }

  static std::string_view label_in(std::string_view head) { return head.substr(0, head.find(':')); }

  float weight_in(std::string_view text, std::string_view head) const {
    const std::size_t colon = head.find(':');
    if (colon == std::string_view::npos || !labelled_)
      return 1;
    const parsed_number weight = parse_number(head.substr(colon + 1), decimal_style::point);
    if (weight.status != number_status::fine || weight.value < 0)
      throw blame(text, head, "is not a label and its weight; give a weight of 0 or more");
    return static_cast<float>(weight.value);
  }

  static row_problem blame(std::string_view text, std::string_view word, std::string_view reason) {
    return {column_of_byte(text, word.data() - text.data()),
            fmt::format("\"{}\" {}", excerpt(word), reason)};
  }

  /// In a row that is sound otherwise, index 0 casts doubt on all the file's rows.
  row_problem doubt(std::string_view text, std::string_view zero, const parsed_line& row) const {
    row_problem problem =
        blame(text, zero,
              "has index 0, which is ambiguous, as the training data seemed to count "
              "from 1; set data.zero_based");
    problem.may_be_skipped = dialect_.rules == reading_rules::verbatim ||
                             (labelled_ && row.label_number.status != number_status::fine);
    return problem;
  }

  key_entry parse_entry(std::string_view text, std::string_view word) const {
    std::string_view rest = word;
    std::uint64_t field = 0;
    key_entry entry;
    if ((dialect_.fields && !take_index(rest, field)) || !take_index(rest, entry.key) ||
        rest.empty())
      throw wrong_form(text, word);
    const parsed_number number = cells_.number(rest, decimal_style::point);
    if (number.status == number_status::malformed && rest.find(':') != std::string_view::npos)
      throw wrong_form(text, word);
    if (number.status > number_status::missing) {
      throw blame(text, word,
                  number.status == number_status::too_large
                      ? "has a value too large for float32; scale the values down"
                      : "has a value that is not a finite number; correct it");
    }
    if (dialect_.fields && field >= *dialect_.fields)
      throw blame(text, word, why_no_field(field, *dialect_.fields));
    entry.key += dialect_.shift;
    entry.field = static_cast<std::uint32_t>(field);
    entry.value = static_cast<float>(number.value);
    return entry;
  }

  row_problem wrong_form(std::string_view text, std::string_view word) const {
    const auto colons = std::ranges::count(word, ':');
    const bool suits_other = colons == (dialect_.fields ? 1 : 2) && !word.ends_with(':');
    return blame(text, word,
                 fmt::format("is not {}index:value, with a whole index from 0 to 2^64 - 1; {}",
                             dialect_.fields ? "field:" : "",
                             !suits_other      ? "correct it"
                             : dialect_.fields ? "is data.format meant to be libsvm?"
                                               : "is data.format meant to be libffm?"));
  }

  feature_dialect dialect_;
  cell_rules cells_;
  bool labelled_;
  record_syntax syntax_;
  std::vector<line_part> kept_;
};

class feature_reader final : public row_reader {
 public:
  feature_reader(text_file file, feature_parser parser, const label_map& labels,
                 const reading_purpose& purpose)
      : file_(std::move(file)),
        parser_(std::move(parser)),
        labels_(labels),
        labelled_(purpose.labelled),
        keeps_content_(purpose.keeps_content) {}

  file_description describe() const override {
    return {.name = file_.name(),
            .layout = file_.describe_encoding(),
            .label_columns = {feature_parser::label_column()}};
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override { return file_.cut(bytes); }
  std::optional<std::uint64_t> position() const override { return file_.position(); }
  piece_report report() const override { return file_.report(); }
  void seek(const file_piece& piece, std::uint64_t first_line) override {
    file_.seek(piece, first_line);
  }

  row_status next(std::size_t most, bool waits, extracted_rows& out) override {
    row_writer writer(out, keeps_content_);
    row_text line;
    const row_status first = file_.next(parser_.syntax(), line, waits);
    if (first != row_status::row)
      return first;
    do {
      out.lines.push_back(line.line);
      parser_.keep(line.text, out.kept);
      try {
        add_row(line, writer, out);
      } catch (row_problem& problem) {
        writer.add_bad_row(std::move(problem));
      }
    } while (out.size() < most && file_.next_at_hand(parser_.syntax(), line) == row_status::row);
    return row_status::row;
  }

 private:
  void add_row(const row_text& line, row_writer& writer, extracted_rows& out) {
    if (line.garbled) {
      throw row_problem{feature_parser::column_of_byte(line.text, count_character_bytes(line.text)),
                        std::string(not_utf8)};
    }
    parser_.parse(line.text, parsed_);
    const label name = labelled_ ? checked_label() : label{};
    write_entry_row(name, parsed_.weight, parsed_.features, keeps_content_, writer, out);
  }

  label checked_label() const {
    label name = labels_.read(parsed_.label_text, parsed_.label_number);
    std::string reason = why_bad_label(labels_, name, parsed_.label_text, parsed_.label_number);
    if (!reason.empty())
      throw row_problem{feature_parser::label_column(), std::move(reason)};
    return name;
  }

  text_file file_;
  feature_parser parser_;
  const label_map& labels_;
  bool labelled_;
  bool keeps_content_;
  parsed_line parsed_;
};

}  // namespace

std::string_view take_word(std::string_view& rest) {
  const auto* const first = std::ranges::find_if_not(rest, is_space);
  const auto* const end = std::find_if(first, rest.end(), is_space);
  rest = {end, rest.end()};
  return {first, end};
}

std::unique_ptr<row_reader> make_feature_reader(text_file file, feature_dialect dialect,
                                                const cell_rules& cells, const label_map& labels,
                                                const reading_purpose& purpose) {
  constexpr std::array<std::string_view, 3> part_names{"label", "qid", "comment"};
  std::vector<line_part> kept;
  for (const std::string& name : purpose.keep) {
    const auto* const found =
        std::ranges::find(part_names, name == "0" ? "label" : lower_case(name));
    if (found == part_names.end()) {
      throw bad_input("cannot keep \"{}\": a line of this format has only label, qid and comment",
                      excerpt(name));
    }
    kept.push_back(static_cast<line_part>(found - part_names.begin()));
  }
  return std::make_unique<feature_reader>(
      std::move(file), feature_parser(std::move(dialect), cells, purpose.labelled, std::move(kept)),
      labels, purpose);
}

std::string why_no_field(std::uint64_t field, std::uint32_t fields) {
  return fmt::format("has field {}, but {} fields 0 to {}; correct it", field,
                     fields == most_fields ? "the limit is" : "the training data has only",
                     fields - 1);
}

}  // namespace troupe::internal
