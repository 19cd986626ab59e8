// The Server's part in measuring a step's gradient, which it does before the step is poured.

#include "actors/server/server.hpp"

namespace troupe::internal {
namespace {

struct slice_to_weigh {
  std::uint32_t index = 0;
  payload values;
  std::vector<message::update> shares;
};

double squares_of(std::span<const float> values) {
  square_sum sum;
  sum.add(values);
  return sum.norm() * sum.norm();
}

/// `by_parameter` is left alone if it is empty.
void weigh_slice(const training_setup& setup, const slice_to_weigh& held, square_sum& total,
                 std::vector<double>& by_parameter) {
  const payload sum = sum_of(held.shares, *setup.pool);
  for (const piece& run : setup.job->layout.slices[held.index].pieces) {
    const parameter& tensor = setup.job->model->parameters[run.parameter];
    const auto gradient = sum.view<float>().subspan(run.offset, run.elements.count);
    if (update_policy::counts_in_norm(tensor))
      total.add(gradient);
    if (by_parameter.empty())
      continue;
    by_parameter[2 * run.parameter] +=
        squares_of(held.values.view<float>().subspan(run.offset, run.elements.count));
    by_parameter[2 * run.parameter + 1] += tensor.averaging ? 0 : squares_of(gradient);
  }
}

}  // namespace

void server::on(actor_address /*from*/, message::measure_gradient order) {
  unweighed_.emplace_back(order.group, order.step);
  weigh_what_is_whole();
}

void server::weigh_what_is_whole() {
  std::erase_if(unweighed_, [this](group_step step) {
    const auto is_whole = [step](const auto& state) {
      return state.step_of(step.first) == step.second && state.is_whole(step.first, std::nullopt);
    };
    if (!std::ranges::all_of(slices_, [&](const auto& entry) { return is_whole(entry.second); }) ||
        !std::ranges::all_of(lookups_, is_whole))
      return false;
    weigh(step);
    return true;
  });
}

void server::weigh(group_step step) {
  std::vector<slice_to_weigh> dense;
  dense.reserve(slices_.size());
  for (const auto& [index, state] : slices_)
    dense.push_back({index, state.content().values, state.shares_of(step.first)});
  std::vector<row_shares> sparse;
  sparse.reserve(lookups_.size());
  for (const lookup_state& state : lookups_)
    sparse.push_back(state.shares_of(step.first));
  const auto reply = std::make_shared<message::gradient_squares>(
      message::gradient_squares{step.second, step.first});
  if (setup_.job->debugs(setup_.shares().batch_of(step.first, step.second) + 1))
    reply->parameter_squares.resize(2 * setup_.job->model->parameters.size());
  context().offload(
      compute_thread_,
      [this, reply, dense = std::move(dense), sparse = std::move(sparse)] {
        square_sum total;
        for (const slice_to_weigh& held : dense)
          weigh_slice(setup_, held, total, reply->parameter_squares);
        for (std::size_t lookup = 0; lookup < sparse.size(); ++lookup)
          tables_[lookup].weigh(sparse[lookup], total);
        reply->squares = setup_.pool->copy_of<square_sum>({&total, 1});
      },
      [this, reply] { post(the_barrier, std::move(*reply)); });
}

}  // namespace troupe::internal
