#include "learning/optimizers/update_policy.hpp"

namespace troupe::internal {

update_policy::update_policy(const train_spec& train, std::shared_ptr<const optimizer> rule,
                             job_identity& /*identity*/)
    : rule_(std::move(rule)) {
  train.schedule.finish();
  train.clip.finish();
}

bool update_policy::clips_by_norm() const {
  return false;
}

step_factors update_policy::factors(std::uint64_t /*step*/, double /*norm*/) const {
  return {};
}

bool update_policy::counts_in_norm(const parameter& tensor) {
  return !tensor.settings.frozen && !tensor.averaging;
}

bool update_policy::apply(const parameter& /*tensor*/, const step_factors& /*step*/,
                          const update_run& run) const {
  return rule_->apply(run);
}

}  // namespace troupe::internal
