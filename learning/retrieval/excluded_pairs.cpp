#include "learning/retrieval/excluded_pairs.hpp"

#include <optional>
#include <string>

#include "learning/base/unicode.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {
namespace {

std::uint64_t hash_of_pair(std::uint64_t query, std::uint64_t item) {
  return hash_words({&item, 1}, query);
}

}  // namespace

std::uint64_t excluded_pairs::query_key(std::string_view cell) {
  const std::string_view text = trim(cell);
  std::string storage;
  const std::string_view usual = cell_rules(reading_rules::canonical)
                                     .respell(text, decimal_style::point, storage)
                                     .value_or("");
  // A word such as NA may well be an id here, so it stays apart from other missing values.
  return hash_key(usual.empty() ? text : usual, 0);
}

void excluded_pairs::add(std::string_view query_cell, std::uint32_t item) {
  if (!trim(query_cell).empty())
    hashes_.insert(hash_of_pair(query_key(query_cell), item));
}

bool excluded_pairs::contains(std::uint64_t query, std::uint32_t item) const {
  return hashes_.contains(hash_of_pair(query, item));
}

}  // namespace troupe::internal
