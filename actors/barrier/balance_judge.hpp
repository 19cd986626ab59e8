#pragma once

#include <optional>

#include "actors/runtime/actor_self.hpp"
#include "learning/tables/balance_check.hpp"

namespace troupe::internal {

/// Feeds the Stubs' samples of the sparse load to the balance check, and acts on its verdict.
class balance_judge {
 public:
  balance_judge(actor_self self, std::optional<balance_check> check)
      : self_(self), check_(std::move(check)) {}

  /// A bad verdict is a warning, or an error if the job asks for that. A Stub that samples after
  /// the verdict is told to stop.
  void add(stub_at sender, const message::load_sample& sample);

 private:
  actor_self self_;
  std::optional<balance_check> check_;
};

}  // namespace troupe::internal
