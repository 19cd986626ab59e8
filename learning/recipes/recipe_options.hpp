#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"

namespace troupe::internal {

/// The values of the keys that every ready-made model takes. These are their usual defaults.
struct recipe_settings {
  std::int64_t dim = 16;
  std::vector<std::int64_t> hidden{256, 128};
  double dropout = 0.2;
  bool batch_norm = true;
  double init_std = 0.01;
};

extern const option_group common_recipe_keys;

/// Those keys as a job gives them. It checks them all at once, and then notes which are asked for.
class recipe_options {
 public:
  recipe_options(section& model, const recipe_settings& defaults);

  std::int64_t dim() { return used("dim", values_.dim); }
  std::vector<std::int64_t> hidden() { return used("hidden", values_.hidden); }
  double dropout() { return used("dropout", values_.dropout); }
  bool batch_norm() { return used("batch_norm", values_.batch_norm); }
  double init_std() { return used("init_std", values_.init_std); }
  std::optional<double> embedding_decay() { return used("embedding_decay", decay_); }

  /// The keys that the job gives, and that nothing has asked for.
  const std::set<std::string_view>& unused() const { return unused_; }

 private:
  template <class Value>
  Value used(std::string_view key, const Value& value) {
    unused_.erase(key);
    return value;
  }

  recipe_settings values_;
  std::optional<double> decay_;
  std::set<std::string_view> unused_;
};

}  // namespace troupe::internal
