#include "learning/data/libsvm/feature_parser.hpp"

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr auto nowhere = std::string_view::npos;

enum class line_part : std::uint8_t { label, qid, comment };

bool is_space(char byte) {
  return byte == ' ' || byte == '\t';
}

/// Takes the next word off the front of `rest`. It is empty at the end.
std::string_view take_word(std::string_view& rest) {
  const auto* const first = std::ranges::find_if_not(rest, is_space);
  const auto* const end = std::find_if(first, rest.end(), is_space);
  rest = {end, rest.end()};
  return {first, end};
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
  feature_parser(feature_limits limits, std::string comment, std::vector<line_part> kept)
      : fields_(limits.fields),
        least_index_(limits.least_index),
        syntax_{.comment = comment.empty() ? "#" : std::move(comment)},
        kept_(std::move(kept)) {}

  const record_syntax& syntax() const override { return syntax_; }

  void parse(std::string_view text, parsed_row& out) const override {
    std::string_view rest = text.substr(0, comment_start(text));
    out.label_text = take_label(rest);
    out.label_number = parse_number(out.label_text, decimal_style::point);
    if (out.label_number.status == number_status::malformed &&
        out.label_text.find_first_of(",;") != nowhere) {
      throw bad_row{label_column(),
                    fmt::format("\"{}\" is not one label; give each row one, and check data.format",
                                excerpt(out.label_text))};
    }
    out.weight = 1;
    out.point_cell = out.comma_cell = 0;
    out.features.clear();
    for (std::string_view word = take_word(rest); !word.empty(); word = take_word(rest)) {
      if (!word.starts_with("qid:"))
        out.features.push_back(parse_entry(text, word));
      else if (std::uint64_t query = 0; !parse_index(word.substr(4), query))
        throw blame(text, word, "is not qid: and a whole number; correct it");
    }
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
        out.emplace_back(take_label(rest));
      } else if (part == line_part::qid) {
        rest.remove_prefix(std::min(rest.find("qid:"), rest.size()));
        out.emplace_back(rest.empty() ? rest : take_word(rest).substr(4));
      } else {
        out.emplace_back(comment == nowhere ? ""
                                            : trim(text.substr(comment + syntax_.comment.size())));
      }
    }
  }

  std::string describe() const override { return {}; }

 private:
  std::size_t comment_start(std::string_view text) const { return text.find(syntax_.comment); }

  /// Empty if the line begins with a feature.
  static std::string_view take_label(std::string_view& rest) {
    std::string_view after = rest;
    const std::string_view word = take_word(after);
    if (word.find(':') != nowhere)
      return {};
    rest = after;
    return word;
  }

  bad_row blame(std::string_view text, std::string_view word, std::string_view reason) const {
    return {column_of_byte(text, word.data() - text.data()),
            fmt::format("\"{}\" {}", excerpt(word), reason)};
  }

  key_entry parse_entry(std::string_view text, std::string_view word) const {
    std::string_view rest = word;
    std::uint64_t field = 0;
    key_entry entry;
    if ((fields_ && !take_index(rest, field)) || !take_index(rest, entry.key) || rest.empty())
      throw wrong_form(text, word);
    const parsed_number number = parse_number(rest, decimal_style::point);
    if (number.status == number_status::malformed && rest.find(':') != nowhere)
      throw wrong_form(text, word);
    if (number.status > number_status::missing) {
      throw blame(text, word,
                  number.status == number_status::too_large
                      ? "has a value too large for float32; scale the values down"
                      : "has a value that is not a finite number; correct it");
    }
    if (fields_ && field >= *fields_)
      throw blame(text, word, why_no_field(field, *fields_));
    if (entry.key < least_index_) {
      throw blame(text, word,
                  "has index 0, which is ambiguous, as the training data seemed to count from 1; "
                  "set data.zero_based");
    }
    entry.field = static_cast<std::uint32_t>(field);
    entry.value = static_cast<float>(number.value);
    return entry;
  }

  bad_row wrong_form(std::string_view text, std::string_view word) const {
    const auto colons = std::ranges::count(word, ':');
    const bool suits_other = colons == (fields_ ? 1 : 2) && !word.ends_with(':');
    return blame(text, word,
                 fmt::format("is not {}index:value, with a whole index from 0 to 2^64 - 1; {}",
                             fields_ ? "field:" : "",
                             !suits_other ? "correct it"
                             : fields_    ? "is data.format meant to be libsvm?"
                                          : "is data.format meant to be libffm?"));
  }

  std::optional<std::uint32_t> fields_;
  std::uint64_t least_index_;
  record_syntax syntax_;
  std::vector<line_part> kept_;
};

}  // namespace

std::unique_ptr<row_parser> make_feature_parser(feature_limits limits, const std::string& comment,
                                                reading_purpose purpose) {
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
  return std::make_unique<feature_parser>(limits, comment, std::move(kept));
}

std::string why_no_field(std::uint64_t field, std::uint32_t fields) {
  return fmt::format("has field {}, but {} fields 0 to {}; correct it", field,
                     fields == most_fields ? "the limit is" : "the training data has only",
                     fields - 1);
}

}  // namespace troupe::internal
