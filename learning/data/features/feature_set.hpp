#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "learning/data/features/feature_list.hpp"

namespace troupe::internal {

/// All the features of a model, and how their words make up a row. Those that are one number come
/// first, then the others' fixed words, and then their lists. Copies share the features.
class feature_set {
 public:
  feature_set() = default;

  /// `inputs` are bound: the short form's columns, and then those of `listed`. Refuses a name that
  /// is there twice, and one that names nothing.
  feature_set(std::span<const column> inputs, const feature_list& listed, reading_rules rules);

  /// The short form first, and then as the job lists them.
  const feature_list& all() const { return all_; }

  /// The features that are one number, each as a column that bears its name.
  const std::vector<column>& numbers() const { return numbers_; }

  /// A name may be that of one feature with keys, and of one without. Null if there is none.
  const feature* find(std::string_view name, bool has_keys) const;

  /// The places among the inputs of all columns that features of this name depend on.
  std::vector<std::size_t> inputs_of(std::string_view name) const;

  /// What it gives to a source, with the table of the feature whose keys it has.
  source_part part_of(const feature& each) const;

  /// `features` of a model, after a comma. Empty if all are in the short form.
  std::string to_json() const;

  bool is_same(const feature_set& other) const;

  std::size_t fixed_words() const { return fixed_words_; }

  void extract(extraction& rows) const;

  /// Appends a good row's words.
  void append_words(const extraction& rows, std::size_t row, std::vector<std::uint64_t>& out) const;

 private:
  const feature& find_keys(const feature& asking, std::string_view key,
                           const std::string& name) const;
  const feature& find_owner(const feature& sharing) const;
  void place_features(std::span<const column> inputs, reading_rules rules);

  feature_list all_;
  std::map<std::pair<bool, std::string>, const feature*> by_name_;
  std::vector<column> numbers_;
  /// The fixed words that stand for lists.
  std::vector<std::size_t> list_words_;
  std::size_t fixed_words_ = 0;
};

}  // namespace troupe::internal
