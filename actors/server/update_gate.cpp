#include "actors/server/update_gate.hpp"

namespace troupe::internal {

void update_gate::add_pour(const message::pour& order) {
  pours_.emplace(group_step{order.group, order.step}, step_terms{order.contributors, order.norm});
  rate_cuts_ = order.rate_cuts;
}

std::optional<step_terms> update_gate::terms_of(group_step at) const {
  if (const auto poured = pours_.find(at); poured != pours_.end())
    return poured->second;
  // The Barrier releases rounds of evaluation without hearing from any Server, so the gradient of
  // the next step could overtake an order to save. Its pour cannot.
  if (at.group == 0 && first_group_.measures_before(at.step))
    return std::nullopt;
  if (setup_.job->needs_gradient_norm(setup_.batch_of(at) + 1))
    return std::nullopt;
  return step_terms{};
}

step_factors update_gate::factors_of(group_step at, const step_terms& terms) const {
  return setup_.job->policy.factors(setup_.batch_of(at), terms.norm, rate_cuts_);
}

void update_gate::confirm_pours(const std::function<bool(group_step)>& is_applied) {
  std::erase_if(pours_, [&](const auto& entry) {
    const group_step at = entry.first;
    if (!is_applied(at))
      return false;
    self_.post(the_barrier, message::poured{at.step, at.group});
    return true;
  });
}

std::optional<group_step> update_gate::first_unconfirmed() const {
  return pours_.empty() ? std::nullopt : std::optional{pours_.begin()->first};
}

}  // namespace troupe::internal
