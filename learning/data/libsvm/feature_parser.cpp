#include "learning/data/libsvm/feature_parser.hpp"

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"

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

class feature_parser final : public row_parser {
 public:
  feature_parser(feature_dialect dialect, cell_rules cells, bool labelled,
                 std::vector<line_part> kept)
      : dialect_(std::move(dialect)),
        cells_(std::move(cells)),
        labelled_(labelled),
        syntax_{.comment = dialect_.comment},
        kept_(std::move(kept)) {}

  const record_syntax& syntax() const override { return syntax_; }

  void parse(std::string_view text, parsed_row& out) const override {
    std::string_view rest = text.substr(0, comment_start(text));
    const std::string_view head = take_head(rest);
    if (head.empty() && labelled_ && rest.find(':') != std::string_view::npos) {
      throw bad_row{label_column(),
                    "the label is missing; every row needs one. If the first word is a label and "
                    "its weight, set data.label_weights to true"};
    }
    out.label_text = label_in(head);
    out.label_number = cells_.label_number(out.label_text, decimal_style::point);
    if (out.label_number.status == number_status::malformed &&
        out.label_text.find_first_of(",;") != std::string_view::npos) {
      throw bad_row{label_column(),
                    fmt::format("\"{}\" is not one label; give each row one, and check data.format",
                                excerpt(out.label_text))};
    }
    out.weight = weight_in(text, head);
    out.point_cell = out.comma_cell = 0;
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

  float weight(std::string_view text, parsed_row& /*scratch*/) const override {
    std::string_view rest = text.substr(0, comment_start(text));
    return weight_in(text, take_head(rest));
  }

  std::string label_column() const override { return "column 1"; }
  std::string column_at(std::size_t cell) const override {
    return fmt::format("column {}", cell + 1);
  }

  /// Counts characters, as editors do.
  std::string column_of_byte(std::string_view text, std::size_t byte) const override {
    return column_at(std::ranges::count_if(text.substr(0, byte), [](char each) {
      return (static_cast<unsigned char>(each) & 0xC0U) != 0x80;
    }));
  }

  std::string shorten(std::string_view text, parsed_row& /*scratch*/) const override {
    return std::string(text.substr(0, comment_start(text)));
  }

  void keep(std::string_view text, const parsed_row& /*row*/,
            std::vector<std::string>& out) const override {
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

  std::string describe() const override { return {}; }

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

  bad_row blame(std::string_view text, std::string_view word, std::string_view reason) const {
    return {column_of_byte(text, word.data() - text.data()),
            fmt::format("\"{}\" {}", excerpt(word), reason)};
  }

  /// In a row that is sound otherwise, index 0 casts doubt on all the file's rows.
  bad_row doubt(std::string_view text, std::string_view zero, const parsed_row& row) const {
    bad_row problem = blame(text, zero,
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

  bad_row wrong_form(std::string_view text, std::string_view word) const {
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

}  // namespace

std::string_view take_word(std::string_view& rest) {
  const auto* const first = std::ranges::find_if_not(rest, is_space);
  const auto* const end = std::find_if(first, rest.end(), is_space);
  rest = {end, rest.end()};
  return {first, end};
}

std::unique_ptr<row_parser> make_feature_parser(feature_dialect dialect, const cell_rules& cells,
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
  return std::make_unique<feature_parser>(std::move(dialect), cells, purpose.labelled,
                                          std::move(kept));
}

std::string why_no_field(std::uint64_t field, std::uint32_t fields) {
  return fmt::format("has field {}, but {} fields 0 to {}; correct it", field,
                     fields == most_fields ? "the limit is" : "the training data has only",
                     fields - 1);
}

}  // namespace troupe::internal
