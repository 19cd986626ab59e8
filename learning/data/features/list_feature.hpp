#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "learning/data/features/feature.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {

/// A feature whose cells are lists of keys. Missing values in a list are left out.
class list_feature : public feature {
 public:
  bool has_list() const final { return true; }

 protected:
  list_feature(feature_origin origin, section& options)
      : feature(std::move(origin)),
        separator_(read_list_separator(options, feature_separator_option)) {
    read_column(options, false);
    read_table_options(options);
  }

  /// Its `which`th column's values in a row.
  cell_list list_at(const extraction& rows, std::size_t row, list_storage& storage,
                    std::size_t which = 0) const {
    return rows.columns[first_column(rows) + which].list(row, separator_, storage);
  }

  /// Adds a key to `extraction::listed`, as the row's `index`th.
  void add_listed(extraction& rows, std::size_t row, std::size_t index,
                  std::string_view text) const {
    constexpr std::size_t most_sampled = 4;
    rows.listed.push_back(hash_key(text, place().seed));
    if (index < most_sampled)
      rows.note_text(row, place().number, text);
  }

  /// Gives the row the words of `extraction::listed` from `first` on.
  void end_list(extraction& rows, std::size_t row, std::size_t first) const {
    rows.fixed_of(row)[place().word] = list_word({first, rows.listed.size() - first});
  }

  std::size_t listed_count(row_words words) const { return list_range(words[place().word]).count; }

  row_words listed_words(row_words words) const {
    return words.subspan(list_range(words[place().word]).first, listed_count(words));
  }

 private:
  std::string other_json() const final { return separator_json(separator_); }

  std::string separator_;
};

}  // namespace troupe::internal
