#pragma once

#include <functional>
#include <map>
#include <optional>

#include "actors/runtime/actor_self.hpp"
#include "actors/server/server_setup.hpp"

namespace troupe::internal {

/// The terms on which a step may be applied.
struct step_terms {
  /// How many ranks' shares make the step whole. None means all of them.
  std::optional<std::uint32_t> contributors;
  /// Of the whole gradient, if it was measured.
  double norm = 0;
};

/// Decides when a Server may apply a step. Most steps are applied as soon as their shares are in,
/// but some must wait for the Barrier's pour. It keeps each pour until the step is applied.
class update_gate {
 public:
  update_gate(actor_self self, const server_setup& setup)
      : self_(self),
        setup_(setup),
        first_group_(setup.timetable_of(0)),
        rate_cuts_(setup.start.plateau.cuts) {}

  void add_pour(const message::pour& order);

  /// None while the step must wait for its pour.
  std::optional<step_terms> terms_of(group_step at) const;

  /// The step's learning rate and clipping.
  step_factors factors_of(group_step at, const step_terms& terms) const;

  /// Answers the pours of the steps that are applied, and forgets them.
  void confirm_pours(const std::function<bool(group_step)>& is_applied);

  std::optional<group_step> first_unconfirmed() const;

 private:
  actor_self self_;
  const server_setup& setup_;
  const timetable first_group_;
  std::map<group_step, step_terms> pours_;
  /// Of the latest pour. A step after a validation waits for its pour, and that comes only once all
  /// earlier steps are applied, so no step can meet another's count.
  std::uint64_t rate_cuts_;
};

}  // namespace troupe::internal
