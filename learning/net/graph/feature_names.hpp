#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "learning/base/unicode.hpp"
#include "learning/data/batch.hpp"

namespace troupe::internal {

/// The form in which the names of features are compared.
inline std::string folded_feature(std::string_view name) {
  return case_folded(trim(name));
}

/// The folded name of the feature whose keys these are.
inline std::string key_owner(const source_part& part) {
  return folded_feature(part.keys_of.empty() ? part.feature : part.keys_of);
}

/// The sources before the first that is one feature.
inline std::span<const source> without_features(std::span<const source> sources) {
  return {sources.begin(), std::ranges::find_if(sources, &source::is_feature)};
}

}  // namespace troupe::internal
