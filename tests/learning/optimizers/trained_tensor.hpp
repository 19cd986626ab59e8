#pragma once

#include <nlohmann/json.hpp>

#include "learning/kernels/square_sum.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/plan/update_policy.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

inline std::unique_ptr<optimizer> optimizer_of(const std::string& text) {
  section options = section::parse(text, "train.optimizer");
  return make_optimizer(options);
}

/// `train` is an object that may have a `schedule` and a `clip`.
inline update_policy policy_of(const std::string& options, const std::string& train = "{}",
                               job_identity* identity = nullptr) {
  section keys = section::parse(train, "train");
  train_spec spec;
  spec.optimizer = section::parse(options, "train.optimizer");
  spec.schedule = keys.child("schedule");
  spec.clip = keys.child("clip");
  job_identity ignored;
  return {spec, make_optimizer(spec.optimizer), identity != nullptr ? *identity : ignored};
}

inline double norm_of(std::span<const float> values) {
  square_sum sum;
  sum.add(values);
  return sum.norm();
}

/// A tensor under an optimizer.
struct trained_tensor {
  trained_tensor(const std::string& options, std::vector<float> start,
                 const std::string& train = "{}")
      : rule(optimizer_of(options)),
        policy(policy_of(options, train)),
        values(std::move(start)),
        state(rule->state_names().size(), std::vector<float>(values.size())) {}

  /// Applies `gradient` in runs of at most `longest` elements.
  bool update(const std::vector<float>& gradient, std::size_t longest = 10'000) {
    const step_factors step = policy.factors(updates++, norm_of(gradient));
    std::vector<float> next(values.size(), not_a_number);
    bool finite = true;
    for (std::size_t first = 0; first < values.size(); first += longest) {
      std::vector<float*> arrays(state.size());
      for (std::size_t index = 0; index < state.size(); ++index)
        arrays[index] = &state[index][first];
      const auto run = std::span(gradient).subspan(first, std::min(longest, next.size() - first));
      finite &= policy.apply(declared, step, {updates, run, &values[first], &next[first], arrays});
    }
    values = next;
    return finite;
  }

  std::unique_ptr<optimizer> rule;
  update_policy policy;
  parameter declared;
  std::vector<float> values;
  std::vector<std::vector<float>> state;
  std::uint64_t updates = 0;
};

/// Written by make_expected.py.
inline const nlohmann::json& from_pytorch() {
  static const auto parsed = nlohmann::json::parse(
      contents_of(TROUPE_SOURCE_DIR "/tests/learning/optimizers/expected.json"));
  return parsed;
}

template <class Check>
void for_each_case(Check check) {
  ASSERT_FALSE(from_pytorch().at("cases").empty());
  for (const nlohmann::json& tried : from_pytorch().at("cases")) {
    const std::string options = tried.at("options").dump();
    SCOPED_TRACE(options);
    check(options, tried);
  }
}

}  // namespace troupe::internal
