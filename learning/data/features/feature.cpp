#include "learning/data/features/feature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

namespace feature_table_keys {
constexpr text_option keys_of{"keys_of", "The feature whose keys and table rows this one shares.",
                              optional_key};
constexpr integer_option dim{"dim",
                             "The values in its rows of an embedding. By default the layer says.",
                             {1, 4096},
                             optional_key};
constexpr boolean_option frozen{"frozen", "Whether training leaves its table rows as they are.",
                                false};
}  // namespace feature_table_keys

}  // namespace

constinit const either_option feature_column_option =
    with_key("column", "The column that it reads. By default that of its name.", one_column_option,
             optional_key);

constinit const text_option feature_separator_option{
    "separator", "What stands between the values in a text cell. A list column needs none.",
    optional_key};

constinit const option_group feature_table_options{
    feature_table_keys::keys_of, feature_table_keys::dim, feature_table_keys::frozen};

feature::feature(feature_origin origin) : origin_(std::move(origin)), part_{origin_.name} {}

void feature::read_column(section& options, bool holds_numbers) {
  if (options.has(feature_column_option)) {
    read_other_column(options, feature_column_option);
  } else {
    columns_.push_back(origin_.short_column.value_or(column{column_role::feature, name()}));
    column_keys_.push_back(feature_column_option);
  }
  columns_.back().holds_numbers = holds_numbers;
  if (!is_short())
    columns_.back().refuses_list_texts = !is_saved();
}

void feature::read_other_column(section& options, std::string_view key) {
  columns_.push_back(is_saved() ? column::from_saved(options.child(key), column_role::feature)
                                : column::from_job(options, key, column_role::feature));
  column_keys_.push_back(key);
}

void feature::read_table_options(section& options) {
  part_.keys_of = feature_table_keys::keys_of.find(options).value_or("");
  if (options.has(feature_table_keys::keys_of) && part_.keys_of.empty())
    throw options.refuse(feature_table_keys::keys_of, "is empty; name a feature, or leave it out");
  part_.dim = static_cast<std::uint32_t>(feature_table_keys::dim.find(options).value_or(0));
  part_.is_frozen = feature_table_keys::frozen.read(options);
}

void feature::settle(feature_place where, std::span<const column> bound) {
  place_ = where;
  columns_.assign(bound.begin(), bound.end());
}

std::string feature::to_json() const {
  std::string members = fmt::format(R"("name":{},"type":"{}")", json_string(name()), type());
  for (std::size_t number = 0; number < columns_.size(); ++number)
    members += fmt::format(R"(,"{}":{})", column_keys_[number], columns_[number].to_json());
  members += options_json() + other_json();
  if (!part_.keys_of.empty())
    members += R"(,"keys_of":)" + json_string(part_.keys_of);
  if (part_.dim != 0)
    members += fmt::format(R"(,"dim":{})", part_.dim);
  return fmt::format("{{{}{}}}", members, part_.is_frozen ? R"(,"frozen":true)" : "");
}

bool feature::is_same(const feature& other) const {
  return type() == other.type() && options_json() == other.options_json() &&
         place_.seed == other.place_.seed &&
         std::ranges::equal(columns_, other.columns_, &column::is_same);
}

void feature::add_keys(row_words words, std::uint32_t field, std::vector<key_entry>& out) const {
  out.push_back({words[place_.word], 1, field});
}

bool feature::is_missing(row_words words) const {
  if (stores_key())
    return words[place_.word] == hash_key("", place_.seed);
  return has_list() ? key_count(words) == 0 : std::isnan(std::bit_cast<double>(words[place_.word]));
}

std::span<const key_text> feature::own_texts(std::span<const key_text> texts) const {
  return {std::ranges::lower_bound(texts, place_.number, {}, &key_text::feature),
          std::ranges::upper_bound(texts, place_.number, {}, &key_text::feature)};
}

std::string feature::show(row_words words, std::span<const key_text> texts) const {
  if (!stores_key() && !has_list())
    return show_number(words[place_.word]);
  std::vector<std::string> shown;
  for (const key_text& each : own_texts(texts))
    shown.push_back(fmt::format("\"{}\"", excerpt(each.text)));
  if (key_count(words) > shown.size())
    shown.emplace_back("...");
  const std::string joined = fmt::format("{}", fmt::join(shown, " "));
  return has_list() ? fmt::format("[{}]", joined) : joined;
}

std::string show_number(std::uint64_t word) {
  const auto number = std::bit_cast<double>(word);
  return std::isnan(number) ? "missing" : fmt::format("{}", number);
}

std::string separator_json(const std::string& separator) {
  return separator.empty() ? "" : R"(,"separator":)" + json_string(separator);
}

}  // namespace troupe::internal
