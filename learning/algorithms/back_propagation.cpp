// Back-propagation runs layer by layer, so that gradients leave while the backward pass goes on.
// `learning/plan/pass_operations.hpp` orders its operations, and `pass_runner` does the arithmetic.

#include <algorithm>
#include <cmath>

#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/set_readers.hpp"
#include "learning/algorithms/worker_algorithm.hpp"
#include "learning/net/metrics/ranking.hpp"
#include "learning/plan/pass_runner.hpp"

namespace troupe::internal {
namespace {

/// Each set's full batches, and its last one.
std::vector<std::size_t> all_batch_sizes(const job_data& data, std::uint32_t batch_size) {
  std::vector<std::size_t> sizes;
  for (const auto& set : {data.train, data.validation, data.test}) {
    const std::uint64_t rows = set ? set->rows() : 0;
    sizes.insert(sizes.end(), {std::min<std::uint64_t>(rows, batch_size), rows % batch_size});
  }
  return sizes;
}

class back_propagation final : public worker_algorithm {
 public:
  explicit back_propagation(const algorithm_setup& setup)
      : spec_(setup.spec),
        model_(*setup.model),
        layout_(setup.layout),
        runner_(setup.model, layout_, setup.rank,
                all_batch_sizes(setup.data, spec_.train.batch_size),
                spec_.cluster.threads_per_worker),
        items_(setup.items),
        // In a file that is sorted by item, a batch would have no other to tell a row's own from.
        readers_(setup.data, spec_.train, items_ != nullptr),
        batches_(runner_.pass().shares().size(), batch{.wanted_features = model_.wanted_features}),
        keys_(layout_.lookups.size(), batch_keys(layout_.settings.servers)) {}

  const operation_list& operations(phase set) const override { return runner_.operations(set); }

  void compute(const operation& task, const round_order& round, round_buffers& buffers) override {
    switch (static_cast<pass_action>(task.action)) {
      case pass_action::take_batch:
        take_batch(round.batch, round.measures_layers, buffers);
        break;
      case pass_action::forward:
        runner_.compute(task, buffers, rows_of(task.subject, buffers));
        break;
      case pass_action::loss:
        take_loss(round, buffers);
        break;
      case pass_action::backward:
        runner_.compute(task, buffers, rows_with_gradients_of(task.subject, buffers));
        break;
      case pass_action::read_next_batch:
        buffers.results().layer_squares = runner_.pass().layer_squares();
        if (round.next)
          take_batch(*round.next, round.next_measures_layers, buffers);
        break;
      default:
        runner_.compute(task, buffers);
    }
  }

 private:
  void take_batch(batch_number wanted, bool measures_layers, round_buffers& buffers) {
    batch_reader& reader = readers_.of(wanted.set);
    const std::size_t batch_rows = reader.rows_in(wanted.number);
    for (std::size_t index = 0; index < batches_.size(); ++index) {
      const range part = runner_.pass().shares()[index].of(batch_rows);
      batch_weight_ = reader.read(wanted.number, part, batches_[index]);
    }
    runner_.begin(batches_, batch_rows,
                  {.set = wanted.set,
                   .seed = spec_.train.seed,
                   .batch_number = wanted.number,
                   .measures_layers = measures_layers,
                   .factors = spec_.cluster.compute_precision,
                   .items = items_});
    buffers.results().weightless = batch_weight_ == 0;
    for (std::uint32_t index = 0; index < keys_.size(); ++index) {
      keys_[index].index(runner_.pass().keys_of_table(layout_.lookups[index].tables.front()));
      buffers.set_keys(index, keys_[index]);
    }
  }

  table_pass rows_of(std::size_t layer, round_buffers& buffers) {
    const auto table = model_.layers[layer].table;
    if (!table)
      return {};
    const table_place place = layout_.tables[*table];
    const range own = runner_.pass().keys_of_reader(layer);
    return {keys_[place.lookup].slots().subspan(own.first, own.count), buffers.rows(place)};
  }

  table_pass rows_with_gradients_of(std::size_t layer, round_buffers& buffers) {
    table_pass pass = rows_of(layer, buffers);
    if (const auto table = model_.layers[layer].table; table && !model_.tables[*table].is_frozen)
      pass.gradients = buffers.row_gradients(layout_.tables[*table]);
    return pass;
  }

  void take_loss(const round_order& round, round_buffers& buffers) {
    buffers.results().totals = runner_.pass().loss(batch_weight_);
    if (!std::isfinite(buffers.results().totals.loss))
      throw not_finite(round);
    if (round.batch.set == phase::train &&
        !ranks_training_batch(round.batch.number, spec_.train.batch_size))
      return;
    runner_.pass().rank_rows(ranked_);
    buffers.set_ranked(ranked_);
  }

  error not_finite(const round_order& round) const {
    const auto layer = runner_.pass().first_layer_not_finite();
    return failure(
        "{}: the loss is not finite, {} of layer {}; lower train.optimizer.lr or a table's own, or "
        "check the data and the starting weights",
        round.describe(), layer ? "starting with the output" : "from the huge output",
        model_.layers[layer.value_or(model_.layers.size() - 1)].name);
  }

  const job& spec_;
  const graph& model_;
  const plan& layout_;
  pass_runner runner_;
  const item_counts* items_;
  set_readers readers_;
  /// One for each of the net's shares.
  std::vector<batch> batches_;
  /// By lookup.
  std::vector<batch_keys> keys_;
  double batch_weight_ = 0;
  std::vector<ranked_row> ranked_;
};

algorithm_maker read_back_propagation(section& /*options*/) {
  return [](const algorithm_setup& setup) { return std::make_unique<back_propagation>(setup); };
}

operation_list list_training_step(const graph& model, const plan& layout, std::size_t rows) {
  return training_operations(model, layout, worker_exchanges(layout, 0, {rows}));
}

}  // namespace

algorithm_type back_propagation_type() {
  return {.name = "back_propagation",
          .description = "The gradient of the loss.",
          .read = read_back_propagation,
          .require_suitable = require_loss_gradient,
          .list_step = list_training_step,
          .pushes_factors = true};
}

}  // namespace troupe::internal
