#include <cmath>

#include "actors/worker/worker_algorithm.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/net/metrics/training_auc.hpp"
#include "learning/plan/pass_runner.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

class pooled_memory final : public round_memory {
 public:
  pooled_memory(const plan& layout, buffer_pool& pool, workspace& buffers)
      : layout_(layout), pool_(pool), buffers_(buffers) {}

  std::span<const float> values(std::uint32_t bucket) override {
    return buffers_.values[bucket].view<float>();
  }

  std::span<float> gradients(std::uint32_t bucket) override {
    payload& gradient = buffers_.gradients[bucket];
    if (gradient.empty())
      gradient = pool_.allocate<float>(layout_.buckets[bucket].count);
    return gradient.writable<float>();
  }

  std::span<std::byte> room(std::uint32_t subject, std::size_t bytes) override {
    buffers_.exchanged[subject] = pool_.allocate<std::byte>(bytes);
    return buffers_.exchanged[subject].writable<std::byte>();
  }

  std::span<const std::byte> result(std::uint32_t subject) override {
    return taken_.emplace_back(std::move(buffers_.exchanged[subject])).view<std::byte>();
  }

 private:
  const plan& layout_;
  buffer_pool& pool_;
  workspace& buffers_;
  /// Results go back to their pools when the operation ends.
  std::vector<payload> taken_;
};

std::vector<std::size_t> all_batch_sizes(const prepared_job& job) {
  std::vector<std::size_t> sizes;
  for (const auto& set : {job.data.train, job.data.validation, job.data.test}) {
    for (const std::size_t size : batch_sizes_of(set ? set->rows() : 0, job.spec.train.batch_size))
      sizes.push_back(size);
  }
  return sizes;
}

class back_propagation final : public worker_algorithm {
 public:
  back_propagation(const training_setup& setup, std::uint32_t rank)
      : job_(*setup.job),
        pool_(*setup.pool),
        runner_(job_.model, job_.layout, rank, all_batch_sizes(job_),
                job_.spec.cluster.threads_per_worker),
        train_reader_(job_.data.train,
                      {job_.spec.train.batch_size, job_.spec.train.shuffle, job_.spec.train.seed},
                      0, 1),
        batches_(runner_.pass().shares().size()),
        keys_(job_.layout.lookups.size(), batch_keys(job_.layout.settings.servers)) {
    const batching in_order{job_.spec.train.batch_size};
    if (job_.data.validation)
      validation_reader_.emplace(job_.data.validation, in_order, 0, 1);
    if (job_.data.test)
      test_reader_.emplace(job_.data.test, in_order, 0, 1);
  }

  const operation_list& operations(phase set) const override { return runner_.operations(set); }

  void compute(const operation& task, const round_order& round, workspace& buffers) override {
    pooled_memory memory(job_.layout, pool_, buffers);
    switch (static_cast<pass_action>(task.action)) {
      case pass_action::take_batch:
        take_batch(round.batch, round.measures_layers, buffers);
        break;
      case pass_action::forward:
        runner_.compute(task, memory, rows_of(task.subject, buffers));
        break;
      case pass_action::loss:
        take_loss(round, buffers);
        break;
      case pass_action::backward:
        runner_.compute(task, memory, rows_with_gradients_of(task.subject, buffers));
        break;
      case pass_action::read_next_batch:
        buffers.layer_squares = runner_.pass().layer_squares();
        if (round.next)
          take_batch(*round.next, round.next_measures_layers, buffers);
        break;
      default:
        runner_.compute(task, memory);
    }
  }

 private:
  void read(batch_number wanted) {
    batch_reader& reader = wanted.set == phase::train        ? train_reader_
                           : wanted.set == phase::validation ? *validation_reader_
                                                             : *test_reader_;
    batch_rows_ = reader.rows_in(wanted.number);
    for (std::size_t index = 0; index < batches_.size(); ++index) {
      const range part = runner_.pass().shares()[index].of(batch_rows_);
      batch_weight_ = reader.read(wanted.number, part, batches_[index]);
    }
  }

  void take_batch(batch_number wanted, bool measures_layers, workspace& buffers) {
    read(wanted);
    runner_.begin(batches_, batch_rows_,
                  {.set = wanted.set,
                   .seed = job_.spec.train.seed,
                   .batch_number = wanted.number,
                   .measures_layers = measures_layers,
                   .factors = job_.spec.cluster.compute_precision});
    buffers.weightless = batch_weight_ == 0;
    for (std::size_t index = 0; index < keys_.size(); ++index) {
      const table_spec& table = job_.model->tables[job_.layout.lookups[index].tables.front()];
      batch_keys& keys = keys_[index];
      keys.index(runner_.pass().rows_of(table.layer).keys.at(table.source).entries);
      buffers.keys[index] = {pool_.copy_of(keys.keys()), pool_.copy_of(keys.occurrences()),
                             pool_.copy_of(keys.fields()), keys.ends()};
    }
  }

  table_pass rows_of(std::size_t layer, const workspace& buffers) const {
    const auto table = job_.model->layers[layer].table;
    if (!table)
      return {};
    const table_place place = job_.layout.tables[*table];
    return {keys_[place.lookup].slots(),
            buffers.rows[place.lookup].at(place.position).view<float>()};
  }

  table_pass rows_with_gradients_of(std::size_t layer, workspace& buffers) {
    table_pass pass = rows_of(layer, buffers);
    if (const auto table = job_.model->layers[layer].table) {
      const table_place place = job_.layout.tables[*table];
      table_rows& gradients = buffers.row_gradients[place.lookup];
      gradients.resize(job_.layout.lookups[place.lookup].tables.size());
      gradients[place.position] = pool_.allocate<float>(pass.rows.size());
      pass.gradients = gradients[place.position].writable<float>();
    }
    return pass;
  }

  void take_loss(const round_order& round, workspace& buffers) {
    const loss_totals totals = buffers.totals = runner_.pass().loss(batch_weight_);
    if (!std::isfinite(totals.loss))
      throw not_finite(round);
    if (round.batch.set == phase::train &&
        (job_.model->loss->classes() != 2 ||
         !ranks_training_batch(round.batch.number, job_.spec.train.batch_size)))
      return;
    runner_.pass().rank_rows(ranked_);
    buffers.ranked = pool_.copy_of<ranked_row>(ranked_);
  }

  error not_finite(const round_order& round) const {
    const auto layer = runner_.pass().first_layer_not_finite();
    const std::string& name =
        job_.model->layers[layer.value_or(job_.model->layers.size() - 1)].name;
    return failure(
        "{}: the loss is not finite, {} of layer {}; lower train.optimizer.lr or a table's own, or "
        "check the data and the starting weights",
        round.batch.set == phase::train
            ? fmt::format("step {}", round.step)
            : fmt::format("measuring the model after step {}", round.step),
        layer ? "starting with the output" : "from the huge output", name);
  }

  const prepared_job& job_;
  buffer_pool& pool_;
  pass_runner runner_;
  batch_reader train_reader_;
  std::optional<batch_reader> validation_reader_;
  std::optional<batch_reader> test_reader_;
  /// One for each of the net's shares.
  std::vector<batch> batches_;
  /// By lookup.
  std::vector<batch_keys> keys_;
  double batch_weight_ = 0;
  std::size_t batch_rows_ = 0;
  std::vector<ranked_row> ranked_;
};

}  // namespace

std::unique_ptr<worker_algorithm> make_back_propagation(const training_setup& setup,
                                                        std::uint32_t rank) {
  return std::make_unique<back_propagation>(setup, rank);
}

}  // namespace troupe::internal
