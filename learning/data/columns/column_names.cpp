#include "learning/data/columns/column_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

bool folds_in_format_1(std::int32_t code) {
  const auto within = [code](int first, int last) { return code >= first && code <= last; };
  return (within(0, 0x17F) && code != 0x149) || (within(0x386, 0x3AB) && code != 0x390) ||
         code == 0x3C2 || within(0x400, 0x42F) || code == 0x490;
}

}  // namespace

std::string fold_name(std::string_view name, reading_rules rules) {
  if (is_ascii(name) && name.find('\r') == std::string_view::npos)
    return lower_case(trim(name));
  const std::string unified = unify_line_ends(trim(name));
  if (rules == reading_rules::canonical)
    return case_folded(unified);
  std::string result;
  for (std::string_view rest = unified; !rest.empty();) {
    const utf8_character next(rest);
    result += folds_in_format_1(next.code) ? case_folded(next.text) : std::string(next.text);
    rest.remove_prefix(next.text.size());
  }
  return result;
}

name_index::name_index(std::span<const std::string> names) {
  for (std::size_t place = 0; place < names.size(); ++place) {
    const auto [found, is_new] = entries_.try_emplace(fold_name(names[place]), entry{place});
    found->second.repeated = !is_new;
  }
}

std::optional<std::size_t> name_index::find(std::string_view name) const {
  const auto found = entries_.find(fold_name(name));
  return found == entries_.end() ? std::nullopt : std::optional{found->second.place};
}

bool name_index::is_repeated(std::string_view name) const {
  const auto found = entries_.find(fold_name(name));
  return found != entries_.end() && found->second.repeated;
}

std::string describe_ignored(std::vector<std::string> names) {
  constexpr std::size_t most_named = 50;
  if (const std::size_t count = names.size(); count > most_named) {
    names.resize(most_named);
    names.push_back(fmt::format("and {} more", count - most_named));
  }
  return fmt::format("ignored columns: {}", fmt::join(names, ", "));
}

std::vector<std::string> note_ignored_columns(std::span<const std::string> names,
                                              std::span<const std::string> used) {
  std::vector<std::string> paths(used.begin(), used.end());
  for (const std::string& name : used) {
    for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1))
      paths.push_back(name.substr(0, dot));
  }
  const name_index index(paths);
  std::vector<std::string> ignored;
  for (const std::string& name : names) {
    if (!index.find(name))
      ignored.push_back(excerpt(name));
  }
  if (ignored.empty())
    return {};
  return {describe_ignored(std::move(ignored))};
}

std::string no_such_column(std::string_view name, std::span<const std::string> names) {
  std::vector<std::string> shown(std::min<std::size_t>(names.size(), 1000));
  std::ranges::transform(names.first(shown.size()), shown.begin(), excerpt);
  const std::vector<std::string_view> views(shown.begin(), shown.end());
  if (const auto nearest = nearest_name(excerpt(name), views))
    return fmt::format("no column \"{}\"; did you mean \"{}\"?", excerpt(name), *nearest);
  return fmt::format("no column \"{}\", only {}", excerpt(name),
                     excerpt(fmt::format("{}", fmt::join(shown, ", "))));
}

}  // namespace troupe::internal
