#include "learning/data/features/feature_set.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

/// Of a row's fixed words and places, and of the words of all the lists that are extracted at once.
constexpr std::size_t most_row_values = 1'000'000;
constexpr std::size_t most_listed_words = std::size_t{1} << 30U;

}  // namespace

feature_set::feature_set(std::span<const column> inputs, const feature_list& listed,
                         reading_rules rules)
    : all_(short_form_features(inputs)) {
  all_.insert(all_.end(), listed.begin(), listed.end());
  std::size_t values = 0;
  for (const auto& each : all_) {
    const auto [first, is_new] =
        by_name_.try_emplace({each->has_keys(), fold_name(each->name())}, each.get());
    // A header may call one column by the number that is the index of another, which has no name.
    if (!is_new && !each->is_short()) {
      throw bad_input(
          "{}.name: \"{}\" is in {} already; rename the feature, and give its \"column\"",
          each->path(), excerpt(each->name()), first->second->path());
    }
    if ((values += each->size()) > most_row_values)
      throw bad_input("{}: makes more than {} values in a row", each->path(), most_row_values);
  }
  place_features(inputs, rules);
  for (const auto& each : all_) {
    each->link([&](std::string_view key, const std::string& name) -> const feature& {
      return find_keys(*each, key, name);
    });
  }
}

void feature_set::place_features(std::span<const column> inputs, reading_rules rules) {
  const auto is_number = [](const auto& each) { return each->kind() == feature_kind::number; };
  fixed_words_ = std::ranges::count_if(all_, is_number);
  // A column without a name is known by its place in `categorical`.
  std::map<const feature*, std::uint64_t> seeds;
  for (std::size_t field = 0; const auto& each : all_) {
    if (!each->has_keys())
      continue;
    const bool is_unnamed = each->is_short() && each->columns().front().name.empty();
    seeds[each.get()] =
        key_seed(is_unnamed ? std::to_string(field) : fold_name(each->name(), rules));
    ++field;
  }
  feature_place next;
  for (const auto& each : all_) {
    const std::span<const column> own = inputs.subspan(next.input, each->columns().size());
    next.word = is_number(each) ? numbers_.size() : fixed_words_;
    next.seed = each->has_keys() ? seeds.at(&find_owner(*each)) : 0;
    each->settle(next, own);
    if (is_number(each))
      numbers_.push_back(each->is_short() ? own.front()
                                          : column{column_role::numeric, each->name()});
    else
      fixed_words_ += each->word_count();
    if (each->has_list())
      list_words_.push_back(next.word);
    next.input += own.size();
    ++next.number;
  }
}

const feature* feature_set::find(std::string_view name, bool has_keys) const {
  const auto found = by_name_.find({has_keys, fold_name(name)});
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<std::size_t> feature_set::inputs_of(std::string_view name) const {
  std::vector<std::size_t> inputs;
  for (const feature* const named : {find(name, true), find(name, false)}) {
    if (named == nullptr)
      continue;
    for (const feature* const member : named->members()) {
      for (std::size_t index = 0; index < member->columns().size(); ++index)
        inputs.push_back(member->place().input + index);
    }
  }
  return inputs;
}

const feature& feature_set::find_keys(const feature& asking, std::string_view key,
                                      const std::string& name) const {
  if (const feature* const found = find(name, true))
    return *found;
  if (find(name, false) != nullptr) {
    throw bad_input("{}.{}: \"{}\" gives numbers, and no keys; a bucket of its column would",
                    asking.path(), key, excerpt(name));
  }
  std::vector<std::string_view> names;
  for (const auto& each : all_) {
    if (each->has_keys() && names.size() < 100)
      names.emplace_back(each->name());
  }
  throw bad_input("{}.{}: there is no feature \"{}\"; {}", asking.path(), key, excerpt(name),
                  suggest_name(excerpt(name), names));
}

const feature& feature_set::find_owner(const feature& sharing) const {
  constexpr std::size_t longest_chain = 16;
  const feature* owner = &sharing;
  for (std::size_t steps = 0; !owner->part().keys_of.empty(); ++steps) {
    if (steps == longest_chain) {
      throw bad_input("{}.keys_of: leads to no feature with keys of its own; name one that has",
                      sharing.path());
    }
    owner = &find_keys(*owner, "keys_of", owner->part().keys_of);
  }
  const source_part& own = sharing.part();
  if ((own.dim != 0 && own.dim != owner->part().dim) ||
      (own.is_frozen && !owner->part().is_frozen)) {
    throw bad_input(
        "{}: shares the table of \"{}\", so give \"dim\" and \"frozen\" to that feature",
        sharing.path(), excerpt(owner->name()));
  }
  return *owner;
}

source_part feature_set::part_of(const feature& each) const {
  const feature& owner = find_owner(each);
  return {each.name(), each.size(), &owner == &each ? "" : owner.name(), owner.part().dim,
          owner.part().is_frozen};
}

std::string feature_set::to_json() const {
  std::vector<std::string> entries;
  for (const auto& each : all_) {
    if (!each->is_short())
      entries.push_back(each->to_json());
  }
  return entries.empty() ? "" : fmt::format(R"(,"features":[{}])", fmt::join(entries, ","));
}

bool feature_set::is_same(const feature_set& other) const {
  return std::ranges::equal(all_, other.all_,
                            [](auto& ours, auto& theirs) { return ours->is_same(*theirs); });
}

void feature_set::extract(extraction& rows) const {
  for (const bool has_columns : {true, false}) {
    for (const auto& each : all_) {
      if (each->columns().empty() != has_columns)
        each->extract(rows);
      if (rows.listed.size() > most_listed_words)
        throw bad_input("{}: the rows have too many values in their lists", each->path());
    }
  }
}

void feature_set::append_words(const extraction& rows, std::size_t row,
                               std::vector<std::uint64_t>& out) const {
  const std::size_t first = out.size();
  const row_words fixed = rows.fixed_of(row);
  out.insert(out.end(), fixed.begin(), fixed.end());
  for (const std::size_t word : list_words_) {
    const range list = list_range(fixed[word]);
    out[first + word] = list_word({out.size() - first, list.count});
    const row_words listed = std::span{rows.listed}.subspan(list.first, list.count);
    out.insert(out.end(), listed.begin(), listed.end());
  }
}

}  // namespace troupe::internal
