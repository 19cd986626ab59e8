#include "learning/data/text/label.hpp"

#include <fmt/format.h>

#include <cmath>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {

label::label(std::string_view written, parsed_number parsed) {
  // Long ids that differ could round to one double.
  const bool exact =
      std::abs(parsed.value) < 0x1p53 || written.find_first_of(".,eE") != std::string_view::npos;
  is_text = parsed.status != number_status::fine || !exact;
  number = parsed.status == number_status::fine ? parsed.value : 0;
  if (is_text)
    text = unify_line_ends(written);
}

std::string label::spelling() const {
  if (is_text || !text.empty() || is_missing())
    return text;
  return std::abs(number) < 0x1p53 ? fmt::format("{}", number) : fmt::format("{:.16e}", number);
}

std::optional<bool> truth_of(const label& name) {
  if (!name.is_text)
    return name.number == 0 || name.number == 1 ? std::optional{name.number == 1} : std::nullopt;
  const std::string word = name.text.size() <= 3 ? lower_case(name.text) : "";
  return word == "no" || word == "yes" ? word == "yes" : boolean_in(name.text);
}

}  // namespace troupe::internal
