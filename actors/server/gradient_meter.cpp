#include "actors/server/gradient_meter.hpp"

#include <algorithm>

#include "actors/server/slice_gradient.hpp"

namespace troupe::internal {
namespace {

struct measured_slice {
  std::uint32_t index = 0;
  payload values;
  std::vector<message::update> shares;
  payload gradient;
};

double squares_of(std::span<const float> values) {
  square_sum sum;
  sum.add(values);
  return sum.norm() * sum.norm();
}

/// `by_parameter` is as in `message::gradient_squares`, and is left alone if it is empty.
void add_slice_squares(const training_setup& setup, const measured_slice& held, square_sum& total,
                       std::vector<double>& by_parameter) {
  for (const piece& run : setup.job->layout.slices[held.index].pieces) {
    const parameter& tensor = setup.job->model->parameters[run.parameter];
    const auto gradient = held.gradient.view<float>().subspan(run.offset, run.elements.count);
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

void gradient_meter::request(group_step at) {
  unmeasured_.push_back(at);
  measure_whole_steps();
}

void gradient_meter::measure_whole_steps() {
  std::erase_if(unmeasured_, [this](group_step at) {
    if (!is_whole(at))
      return false;
    measure(at);
    return true;
  });
}

std::optional<group_step> gradient_meter::first_unmeasured() const {
  return unmeasured_.empty() ? std::nullopt : std::optional{unmeasured_.front()};
}

bool gradient_meter::is_whole(group_step at) const {
  const auto has_all_shares = [at](const auto& state) {
    return state.step_of(at.group) == at.step && state.is_whole(at.group, std::nullopt);
  };
  return std::ranges::all_of(slices_.all(),
                             [&](const auto& entry) { return has_all_shares(entry.second); }) &&
         std::ranges::all_of(lookups_.all(), has_all_shares);
}

void gradient_meter::measure(group_step at) {
  const auto dense = std::make_shared<std::vector<measured_slice>>();
  dense->reserve(slices_.all().size());
  for (const auto& [index, state] : slices_.all())
    dense->push_back({index, state.content().values, state.shares_of(at.group)});
  std::vector<row_shares> sparse;
  sparse.reserve(lookups_.all().size());
  for (const lookup_state& state : lookups_.all())
    sparse.push_back(state.shares_of(at.group));
  const auto reply =
      std::make_shared<message::gradient_squares>(message::gradient_squares{at.step, at.group});
  if (setup_.job->debugs(setup_.batch_of(at) + 1))
    reply->parameter_squares.resize(2 * setup_.job->model->parameters.size());
  self_.context().offload(
      setup_.compute_thread,
      [this, reply, dense, sparse = std::move(sparse)] {
        square_sum total;
        for (measured_slice& held : *dense) {
          if (reply->parameter_squares.empty() && is_frozen_slice(*setup_.job, held.index))
            continue;
          held.gradient = slice_gradient(setup_.job->layout, held.index, held.shares,
                                         setup_.cluster().threads_per_worker)
                              .whole(*setup_.pool);
          add_slice_squares(setup_, held, total, reply->parameter_squares);
        }
        for (std::uint32_t lookup = 0; lookup < sparse.size(); ++lookup)
          lookups_.tables_of(lookup).add_squares(sparse[lookup], total);
        reply->squares = setup_.pool->copy_of<square_sum>({&total, 1});
      },
      [this, reply, dense] {
        for (measured_slice& held : *dense)
          slices_.keep_measured(held.index, reply->group, std::move(held.gradient));
        self_.post(the_barrier, std::move(*reply));
      });
}

}  // namespace troupe::internal
