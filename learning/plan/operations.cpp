#include "learning/plan/operations.hpp"

#include <algorithm>

namespace troupe::internal {

void operation_tracker::begin(const operation_list& operations, bool follows_round) {
  operations_ = &operations;
  states_.assign(operations.size(), state::waiting);
  unfinished_ = operations.size();
  for (std::size_t index = 0; follows_round && index < operations.size(); ++index) {
    if (operations[index].is_done_ahead)
      finish(index);
  }
}

bool operation_tracker::ready(std::size_t index, std::size_t assumed_from) const {
  const auto& needs = (*operations_)[index].needs;
  return states_[index] == state::waiting &&
         std::all_of(needs.begin(), needs.end(), [&](std::size_t need) {
           return need >= assumed_from || states_[need] == state::finished;
         });
}

const std::vector<std::size_t>& operation_tracker::start_exchanges() {
  exchanges_.clear();
  for (std::size_t index = 0; index < states_.size(); ++index) {
    if ((*operations_)[index].kind != operation_kind::compute && ready(index, index)) {
      states_[index] = state::started;
      exchanges_.push_back(index);
    }
  }
  return exchanges_;
}

std::vector<std::size_t> operation_tracker::start_compute() {
  std::vector<std::size_t> run;
  for (std::size_t index = 0; index < states_.size(); ++index) {
    const std::size_t first = run.empty() ? index : run.front();
    if ((*operations_)[index].kind == operation_kind::compute && ready(index, first)) {
      states_[index] = state::started;
      run.push_back(index);
    } else if (!run.empty()) {
      break;
    }
  }
  return run;
}

void operation_tracker::finish(std::size_t index) {
  states_[index] = state::finished;
  --unfinished_;
}

const operation* operation_tracker::pending_exchange() const {
  for (std::size_t index = 0; index < states_.size(); ++index) {
    if (states_[index] == state::started && (*operations_)[index].kind != operation_kind::compute)
      return &(*operations_)[index];
  }
  return nullptr;
}

}  // namespace troupe::internal
