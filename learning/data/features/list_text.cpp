#include "learning/data/features/list_text.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "learning/base/numbers.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {
namespace {

void skip_white_space(std::string_view& text) {
  const std::string_view kept = trim(text);
  text.remove_prefix(kept.empty() ? text.size() : kept.data() - text.data());
}

std::size_t find_white_space(std::string_view text) {
  const std::size_t plain = text.find_first_of(" \t\r\n");
  return std::min(plain, text.substr(0, plain).find("\u00A0"));
}

void split_at(std::string_view text, std::string_view separator,
              std::vector<std::string_view>& items) {
  items.clear();
  const bool at_spaces = separator == " ";
  while (items.size() <= most_list_values) {
    const std::size_t end = at_spaces ? find_white_space(text) : text.find(separator);
    items.push_back(text.substr(0, end));
    if (end == std::string_view::npos)
      return;
    text.remove_prefix(at_spaces ? end : end + separator.size());
    if (at_spaces)
      skip_white_space(text);
  }
}

/// Whether they are all what NumPy writes without quotes.
bool are_literals(const std::vector<std::string_view>& items) {
  return std::ranges::all_of(items, [](std::string_view item) {
    return parse_number(trim(item), decimal_style::point).status != number_status::malformed ||
           item == "None" || item == "True" || item == "False" || item == "...";
  });
}

std::optional<std::uint32_t> take_hexadecimal(std::string_view& text, std::size_t digits) {
  std::uint32_t code = 0;
  if (text.size() < digits ||
      std::from_chars(text.data(), text.data() + digits, code, 16).ptr != text.data() + digits)
    return std::nullopt;
  text.remove_prefix(digits);
  return code;
}

/// Takes what follows a backslash in Python or JSON. False if it means nothing.
bool take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view letters = "nrtbf\\/'\"";
  constexpr std::string_view meanings = "\n\r\t\b\f\\/'\"";
  const char letter = text.front();
  text.remove_prefix(1);
  if (const std::size_t place = letters.find(letter); place != std::string_view::npos) {
    out += meanings[place];
    return true;
  }
  const std::size_t width = std::string_view("xuU").find(letter);
  auto code = width == std::string_view::npos ? std::nullopt : take_hexadecimal(text, 2U << width);
  if (code && *code >> 10U == 0xD800U >> 10U && text.starts_with("\\u")) {
    text.remove_prefix(2);
    const std::uint32_t low = take_hexadecimal(text, 4).value_or(0);
    code = low >> 10U == 0xDC00U >> 10U ? 0x10000 + ((*code & 0x3FFU) << 10U) + (low & 0x3FFU) : 0;
  }
  if (!code || *code == 0 || !utf8proc_codepoint_valid(static_cast<std::int32_t>(*code)))
    return false;
  std::array<std::uint8_t, 4> bytes{};
  const auto count = utf8proc_encode_char(static_cast<std::int32_t>(*code), bytes.data());
  out.append(bytes.begin(), bytes.begin() + count);
  return true;
}

/// Reads what stands between the brackets of a list.
class bracket_parser {
 public:
  bracket_parser(std::vector<std::string_view>& items, std::deque<std::string>& unescaped)
      : items_(items), unescaped_(unescaped) {}

  list_status parse(std::string_view inside, std::string_view separator) {
    list_status status = take_items(inside, ", \t\r\n");
    // Spark writes texts without quotes, so their spaces part nothing.
    if (has_commas_ && has_gaps_)
      status = take_items(inside, ",");
    if (status != list_status::bracketed || has_commas_ || has_quotes_)
      return status;
    if (!separator.empty() && inside.find(separator) != std::string_view::npos)
      split_at(inside, separator, items_);
    else if (has_gaps_ && !are_literals(items_))
      items_.assign(1, inside);
    // NumPy writes whole floats, such as ids beside a missing one, as `[7. nan]`.
    for (std::string_view& item : items_) {
      if (item.ends_with('.') && are_literals({item}))
        item.remove_suffix(1);
    }
    return status;
  }

  /// For Python's tuples and sets and PostgreSQL's arrays, with their brackets. Nothing if the text
  /// is more likely a value, such as `(no genres listed)` or `(1995)`.
  std::optional<list_status> parse_other(std::string_view text, std::string_view separator) {
    const bool has_braces = text.starts_with('{') && text.ends_with('}');
    if (!has_braces && !(text.starts_with('(') && text.ends_with(')')))
      return std::nullopt;
    const std::string_view inside = trim(text.substr(1, text.size() - 2));
    const list_status status = take_items(inside, ", \t\r\n");
    if (status == list_status::nested && has_braces && (has_quotes_ || items_.empty()))
      return status;
    if (status != list_status::bracketed || has_gaps_)
      return std::nullopt;
    const bool is_of_python =
        (has_quotes_ || are_literals(items_)) && (has_braces || has_commas_ || items_.empty());
    const bool is_of_sql = has_braces && (separator.empty() || separator == ",") &&
                           inside.find('}') == std::string_view::npos;
    return is_of_python || is_of_sql ? std::optional{status} : std::nullopt;
  }

 private:
  list_status take_items(std::string_view rest, std::string_view stops) {
    items_.clear();
    while (!rest.empty() && items_.size() <= most_list_values) {
      if (rest.front() == '[' || rest.front() == '{')
        return list_status::nested;
      if (!take_item(rest, stops))
        return list_status::unclosed;
      if (was_quoted_ && rest.starts_with(':'))
        return list_status::nested;
      if (items_.back() == "..." && !was_quoted_)
        return list_status::abridged;
      skip_white_space(rest);
      if (rest.starts_with(',')) {
        has_commas_ = true;
        rest.remove_prefix(1);
        skip_white_space(rest);
      } else if (!rest.empty()) {
        has_gaps_ = true;
      }
    }
    return list_status::bracketed;
  }

  bool take_item(std::string_view& rest, std::string_view stops) {
    // NumPy 2 writes `np.int64(7)` within a list of Python's.
    const std::size_t open = rest.starts_with("np.") ? rest.substr(0, 16).find('(') : 0;
    const bool is_wrapped = open != 0 && open != std::string_view::npos;
    rest.remove_prefix(is_wrapped ? open + 1 : 0);
    if (rest.starts_with("u'") || rest.starts_with("b'"))
      rest.remove_prefix(1);
    was_quoted_ = rest.starts_with('\'') || rest.starts_with('"');
    if (was_quoted_) {
      has_quotes_ = true;
      if (!take_quoted(rest))
        return false;
    } else {
      items_.push_back(rest.substr(0, rest.find_first_of(is_wrapped ? ")" : stops)));
      rest.remove_prefix(items_.back().size());
      if (items_.back().find(']') != std::string_view::npos)
        return false;
    }
    if (is_wrapped && !rest.starts_with(')'))
      return false;
    rest.remove_prefix(is_wrapped ? 1 : 0);
    return true;
  }

  bool take_quoted(std::string_view& rest) {
    const std::array stops{rest.front(), '\\'};
    rest.remove_prefix(1);
    for (std::string* rewritten = nullptr;;) {
      const std::size_t stop = rest.find_first_of({stops.data(), stops.size()});
      if (stop == std::string_view::npos)
        return false;
      const bool closes = rest[stop] != '\\';
      if (!closes && rewritten == nullptr)
        rewritten = &unescaped_.emplace_back();
      const std::string_view part = rest.substr(0, stop);
      rest.remove_prefix(stop + 1);
      if (rewritten != nullptr)
        *rewritten += part;
      if (closes) {
        items_.push_back(rewritten != nullptr ? std::string_view(*rewritten) : part);
        return true;
      }
      if (rest.empty() || !take_escape(rest, *rewritten))
        return false;
    }
  }

  std::vector<std::string_view>& items_;
  std::deque<std::string>& unescaped_;
  /// What was met between items, and around them.
  bool has_commas_ = false;
  bool has_gaps_ = false;
  bool has_quotes_ = false;
  bool was_quoted_ = false;
};

list_status split_unasked(std::string_view text, std::vector<std::string_view>& items) {
  for (const std::string_view separator : {"|", ",", ";", " "}) {
    split_at(text, separator, items);
    if (items.size() > 1)
      return separator == "|" || are_literals(items) ? list_status::separated
                                                     : list_status::needs_separator;
  }
  return list_status::separated;
}

list_status split_any_length(std::string_view text, std::string_view separator,
                             std::vector<std::string_view>& items,
                             std::deque<std::string>& unescaped) {
  if (text.starts_with('[')) {
    const list_status status = text.ends_with(']')
                                   ? bracket_parser(items, unescaped)
                                         .parse(trim(text.substr(1, text.size() - 2)), separator)
                                   : list_status::unclosed;
    // A tag may begin with a bracket, but hardly with a quote after it, or none to close it.
    const bool is_meant = text.starts_with("['") || text.starts_with("[\"") ||
                          text.find(']') == std::string_view::npos;
    if (status != list_status::unclosed || is_meant)
      return status;
  } else if (const auto status = bracket_parser(items, unescaped)
                                     .parse_other(text == "set()" ? "{}" : text, separator)) {
    return *status;
  }
  if (separator.empty())
    return split_unasked(text, items);
  split_at(text, separator, items);
  return list_status::separated;
}

}  // namespace

list_status split_list(std::string_view text, std::string_view separator,
                       std::vector<std::string_view>& items, std::deque<std::string>& unescaped) {
  items.clear();
  unescaped.clear();
  const list_status status = split_any_length(text, separator, items, unescaped);
  return items.size() > most_list_values ? list_status::too_long : status;
}

bool is_plainly_list(std::string_view text) {
  if (!text.starts_with('['))
    return false;
  std::vector<std::string_view> items;
  std::deque<std::string> unescaped;
  return split_list(text, {}, items, unescaped) == list_status::bracketed &&
         (items.size() > 1 || text[1] == '\'' || text[1] == '"');
}

}  // namespace troupe::internal
