#include "learning/data/text/cell_rules.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

/// What pandas, R, Excel, SQL, Hive, Ruby and C write for a missing value, in lower case.
constexpr std::array<std::string_view, 13> usual_missing{
    "", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "(null)", "none", "\\n", "nat"};

bool is_word(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char byte) { return absl::ascii_tolower(byte); });
}

bool may_be_word(std::string_view text) {
  return text.empty() || (text.size() <= longest_special_word && !absl::ascii_isdigit(text[0]));
}

bool is_usual_missing(std::string_view text) {
  return may_be_word(text) &&
         std::ranges::any_of(usual_missing, [&](auto word) { return is_word(text, word); });
}

std::string_view take_digits(std::string_view& text) {
  const auto* const end =
      std::ranges::find_if_not(text, [](char byte) { return absl::ascii_isdigit(byte); });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

bool take_one_of(std::string_view& text, std::string_view bytes) {
  const bool found = !text.empty() && bytes.find(text.front()) != std::string_view::npos;
  text.remove_prefix(found ? 1 : 0);
  return found;
}

std::string_view decimal_marks(decimal_style style) {
  if (style == decimal_style::either)
    return ".,";
  return style == decimal_style::grouped_comma ? "," : ".";
}

/// `rest` follows the digits. An id such as `1e10` or `123e4567` is no float: those have one digit
/// before a mark, or else a sign in the exponent.
std::optional<std::size_t> exponent_in(std::string_view rest, std::string_view whole, bool marked) {
  std::uint64_t exponent = 0;
  if (whole.size() != 1 || !take_one_of(rest, "eE") || !(take_one_of(rest, "+") || marked) ||
      !parse_index(rest, exponent) || exponent >= 20)
    return std::nullopt;
  return exponent;
}

}  // namespace

constinit const list_option missing_option{
    "missing",
    "The texts for a missing value, in place of NA, NULL, None and their like.",
    any_text,
    optional_key,
    {.or_single = true}};

std::optional<bool> boolean_in(std::string_view text) {
  if (is_word(text, "true"))
    return true;
  return is_word(text, "false") ? std::optional{false} : std::nullopt;
}

/// Flattened, since it runs for most cells and its helpers are shorter than a call.
[[gnu::flatten]] std::optional<whole_number> whole_number_in(std::string_view text,
                                                             decimal_style style) {
  std::string_view rest = text;
  const bool negative = take_one_of(rest, "-");
  const std::string_view whole = take_digits(rest);
  if (whole.empty() || rest.empty())
    return std::nullopt;
  const bool marked = take_one_of(rest, decimal_marks(style));
  const std::string_view fraction = take_digits(rest);
  const auto exponent = rest.empty() ? 0 : exponent_in(rest, whole, marked);
  // Where either mark is allowed, the other may be grouping thousands.
  const bool may_be_grouped =
      style == decimal_style::either && fraction.size() == 3 && rest.empty();
  if (!exponent || may_be_grouped || (rest.empty() && fraction.empty()) ||
      fraction.find_first_not_of('0', *exponent) != std::string_view::npos)
    return std::nullopt;
  whole_number result{std::string(whole).append(fraction.substr(0, *exponent))};
  const std::size_t written = result.digits.size();
  result.digits.resize(whole.size() + *exponent, '0');
  // A double holds 16 digits. Excel, which writes `E+`, shortens any number of 12.
  const bool is_shortened = rest.starts_with("E+") && written < result.digits.size();
  result.is_rounded = !rest.empty() && result.digits.size() >= (is_shortened ? 12U : 17U);
  if (negative && result.digits != "0")
    result.digits.insert(result.digits.begin(), '-');
  return result;
}

std::string why_no_number(std::string_view text, decimal_style style) {
  std::string_view reason = "is not a finite number; correct it";
  if (parse_number(text, style).status == number_status::too_large)
    reason = "is too large for float32; scale the values down";
  else if (is_grouped_number(text))
    reason = R"(is ambiguous as a number; set data.decimal to its decimal mark, "." or ",")";
  return fmt::format("\"{}\" {}", excerpt(text), reason);
}

std::string why_rounded(std::string_view text) {
  return fmt::format(
      "\"{}\" is an id that lost digits as a floating-point number; export the column again, as "
      "integers or as text",
      excerpt(text));
}

void cell_rules::read(section& options) {
  if (options.is_removed(missing_option))
    listed_.reset();
  if (!options.has(missing_option))
    return;
  listed_ = options.texts(missing_option);
  for (std::string& text : *listed_)
    text = std::string(trim(text));
}

void cell_rules::inherit(const cell_rules& earlier) {
  if (!listed_ && rules_ == reading_rules::canonical)
    listed_ = earlier.listed_;
}

std::string cell_rules::to_json() const {
  if (!listed_ || (listed_->empty() && rules_ == reading_rules::verbatim))
    return {};
  return fmt::format(R"(,"missing":{})", json_list(*listed_));
}

bool cell_rules::lists(std::string_view text, decimal_style style) const {
  if (!listed_)
    return false;
  const auto whole =
      rules_ == reading_rules::canonical ? whole_number_in(text, style) : std::nullopt;
  return std::ranges::any_of(*listed_, [&](const std::string& each) {
    return each == text || (whole && each == whole->digits);
  });
}

bool cell_rules::is_missing(std::string_view text, decimal_style style) const {
  return listed_ ? text.empty() || lists(text, style) : is_usual_missing(text);
}

parsed_number cell_rules::by_words(std::string_view text, decimal_style style,
                                   parsed_number parsed) const {
  constexpr parsed_number missing{.status = number_status::missing};
  if (lists(text, style))
    return missing;
  if (parsed.status != number_status::malformed || rules_ == reading_rules::verbatim)
    return parsed;
  if (const auto truth = boolean_in(text))
    return {*truth ? 1.0 : 0.0};
  return is_usual_missing(text) ? missing : parsed;
}

parsed_number cell_rules::label_number(std::string_view text, decimal_style style) const {
  if (rules_ == reading_rules::verbatim)
    return number(text, style);
  if (is_missing(text, style))
    return {.status = number_status::missing};
  const parsed_number parsed = parse_number(text, style);
  return parsed.status == number_status::missing ? parsed_number{0, number_status::malformed}
                                                 : parsed;
}

std::optional<std::string_view> cell_rules::respell(std::string_view text, decimal_style style,
                                                    std::string& storage) const {
  if (text.find('\r') != std::string_view::npos)
    text = storage = unify_line_ends(text);
  if (rules_ == reading_rules::verbatim)
    return text;
  if (is_missing(text, style))
    return "";
  if (const auto truth = may_be_word(text) ? boolean_in(text) : std::nullopt)
    return *truth ? "true" : "false";
  if (auto whole = whole_number_in(text, style)) {
    if (whole->is_rounded)
      return std::nullopt;
    return storage = std::move(whole->digits);
  }
  if (!is_ascii(text))
    text = storage = composed(text);
  return text;
}

}  // namespace troupe::internal
