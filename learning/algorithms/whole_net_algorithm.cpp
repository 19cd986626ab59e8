#include "learning/algorithms/whole_net_algorithm.hpp"

#include <cmath>
#include <utility>

#include "learning/kernels/elementwise.hpp"

namespace troupe::internal {
namespace {

enum class whole_net_action : std::uint32_t { work, read_next_batch };

operation_list whole_net_operations(const plan& layout, const std::string& work, bool pushes) {
  const auto count = static_cast<std::uint32_t>(layout.buckets.size());
  operation_list list;
  std::vector<std::size_t> fetches;
  for (std::uint32_t index = 0; index < count; ++index) {
    fetches.push_back(list.size());
    list.push_back({operation_kind::fetch, fmt::format("fetch bucket {}", index), index});
  }
  const std::vector<std::size_t> after_work{list.size()};
  list.push_back({operation_kind::compute, work, 0,
                  static_cast<std::uint32_t>(whole_net_action::work), fetches});
  for (std::uint32_t index = 0; pushes && index < count; ++index) {
    list.push_back(
        {operation_kind::push, fmt::format("push bucket {}", index), index, 0, after_work});
  }
  list.push_back({operation_kind::compute, "read the next batch", 0,
                  static_cast<std::uint32_t>(whole_net_action::read_next_batch), after_work});
  list.back().reads_data = true;
  return list;
}

}  // namespace

whole_net_algorithm::whole_net_algorithm(const algorithm_setup& setup, std::string name)
    : setup_(setup),
      name_(std::move(name)),
      training_(whole_net_operations(setup.layout, name_, true)),
      evaluation_(whole_net_operations(setup.layout, "measure", false)),
      parameters_(*setup.model, setup.layout, setup.rank),
      net_(setup.model, setup.spec.cluster.threads_per_worker),
      readers_(setup.data, setup.spec.train) {
  part_.rows.wanted_features = setup.model->wanted_features;
}

void whole_net_algorithm::compute(const operation& task, const round_order& round,
                                  round_buffers& buffers) {
  if (static_cast<whole_net_action>(task.action) == whole_net_action::read_next_batch) {
    if (round.next)
      read(*round.next);
    return;
  }
  read(round.batch);
  round_results& results = buffers.results();
  results.weightless = part_.batch_weight == 0;
  // So that the layers' squares are this round's, even if none of them runs.
  run_layers(0, round.batch.set, round, part_, buffers);
  if (round.batch.set == phase::train) {
    for (std::uint32_t index = 0; index < layout().buckets.size(); ++index)
      set_zero(buffers.gradients(index));
    results.totals = train(round, part_, buffers);
  } else {
    results.totals = measure(round, part_, buffers, ranked_);
    buffers.set_ranked(ranked_);
  }
  results.layer_squares = net_.layer_squares();
  if (!std::isfinite(results.totals.loss)) {
    throw failure(
        "{}: the loss is not finite under {}; lower train.optimizer.lr, or check the data and the "
        "starting weights",
        round.describe(), name_);
  }
}

void whole_net_algorithm::run_layers(std::size_t count, phase set, const round_order& round,
                                     const batch_part& part, bucket_memory& buckets) {
  net_.begin(part.rows, {set, part.first_row, setup_.spec.train.seed, round.batch.number,
                         round.measures_layers, setup_.spec.cluster.compute_precision});
  parameters_.begin_round();
  for (std::size_t layer = 0; layer < count; ++layer)
    net_.forward(layer, parameters_.values(layer, buckets));
}

void whole_net_algorithm::read(batch_number wanted) {
  if (std::exchange(batch_read_, wanted) == wanted)
    return;
  batch_reader& reader = readers_.of(wanted.set);
  const range own =
      even_part(reader.rows_in(wanted.number), layout().settings.workers, setup_.rank);
  part_.first_row = own.first;
  part_.batch_weight = reader.read(wanted.number, own, part_.rows);
}

void require_whole_dense_net(const algorithm_request& request) {
  require_one_head(request.model, request.name);
  if (request.layout.parts.items)
    throw request.refuse("cannot see the items of other workers; use back_propagation");
  if (!request.model.tables.empty()) {
    throw request.refuse(fmt::format(
        "cannot run a layer with a table, such as '{}'; remove that layer, or use back_propagation",
        request.model.tables.front().name));
  }
  if (!request.layout.partitioning.empty()) {
    throw request.refuse(
        "needs the whole model on each worker; remove the layers' partition and mesh keys and "
        "leave cluster.mesh one data axis, or use back_propagation");
  }
}

}  // namespace troupe::internal
