#include "actors/barrier/balance_judge.hpp"

#include "actors/runtime/log.hpp"

namespace troupe::internal {

void balance_judge::add(stub_at sender, const message::load_sample& sample) {
  if (!check_ || check_->has_verdict()) {
    self_.post(sender, message::sampled_enough{});
    return;
  }
  if (const auto line = check_->add(sample.step, sample.load); line && check_->settings().log)
    write_log(log_level::info, *line);
  const auto verdict = check_->bad_verdict();
  if (verdict && check_->settings().on_bad_verdict == balance_spec::action::stop)
    throw error(error_kind::failure, *verdict);
  if (verdict)
    write_log(log_level::warning, *verdict);
}

}  // namespace troupe::internal
