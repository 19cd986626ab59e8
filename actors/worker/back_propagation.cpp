#include "learning/plan/back_propagation.hpp"

#include <cmath>

#include "actors/worker/worker_algorithm.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/plan/parameter_lender.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

class pooled_buckets final : public bucket_memory {
 public:
  pooled_buckets(const plan& layout, buffer_pool& pool, workspace& buffers)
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

 private:
  const plan& layout_;
  buffer_pool& pool_;
  workspace& buffers_;
};

class back_propagation final : public worker_algorithm {
 public:
  back_propagation(const training_setup& setup, std::uint32_t rank)
      : job_(*setup.job),
        pool_(*setup.pool),
        rank_(rank),
        lender_(*job_.model, job_.layout, rank),
        net_(job_.model, job_.spec.cluster.threads_per_worker),
        train_reader_(job_.data.train,
                      {job_.spec.train.batch_size, job_.spec.train.shuffle, job_.spec.train.seed},
                      rank, job_.spec.cluster.workers),
        keys_(job_.layout.lookups.size(), batch_keys(job_.spec.cluster.servers)) {
    const batching in_order{job_.spec.train.batch_size};
    if (job_.data.validation)
      validation_reader_.emplace(job_.data.validation, in_order, rank, job_.spec.cluster.workers);
    if (job_.data.test)
      test_reader_.emplace(job_.data.test, in_order, rank, job_.spec.cluster.workers);
  }

  const operation_list& operations(phase set) const override {
    return set == phase::train ? training_ : evaluation_;
  }

  void compute(const operation& task, const round_order& round, workspace& buffers) override {
    pooled_buckets buckets(job_.layout, pool_, buffers);
    const std::uint32_t layer = task.subject;
    switch (static_cast<pass_action>(task.action)) {
      case pass_action::take_batch:
        read(round.batch);
        net_.begin(batch_, {round.batch.set, first_row_, job_.spec.train.seed, round.batch.number,
                            round.measures_layers});
        lender_.begin_round();
        buffers.weightless = batch_weight_ == 0;
        list_keys(buffers);
        break;
      case pass_action::forward:
        take_sums(layer, pass_action::sum_forward, buffers);
        net_.forward(layer, lender_.values(layer, buckets), rows_of(layer, buffers));
        break;
      case pass_action::sum_forward:
        net_.sum_forward(
            layer, lender_.values(layer, buckets),
            room_for_sums(task, job_.model->layers[layer].traits.forward_sums, buffers));
        break;
      case pass_action::sum_backward:
        net_.sum_backward(
            layer, lender_.values(layer, buckets),
            room_for_sums(task, job_.model->layers[layer].traits.backward_sums, buffers));
        break;
      case pass_action::loss:
        take_loss(round, buffers);
        break;
      case pass_action::backward:
        take_sums(layer, pass_action::sum_backward, buffers);
        net_.backward(layer, lender_.values(layer, buckets), lender_.gradient_room(layer, buckets),
                      rows_with_gradients_of(layer, buffers));
        lender_.keep_gradients(layer, buckets);
        break;
      case pass_action::read_next_batch:
        buffers.layer_squares = net_.layer_squares();
        if (round.next)
          read(*round.next);
        break;
    }
  }

 private:
  void read(batch_number wanted) {
    if (std::exchange(batch_read_, wanted) == wanted)
      return;
    batch_reader& reader = wanted.set == phase::train        ? train_reader_
                           : wanted.set == phase::validation ? *validation_reader_
                                                             : *test_reader_;
    first_row_ =
        even_part(reader.rows_in(wanted.number), job_.layout.settings.workers, rank_).first;
    batch_weight_ = reader.read(wanted.number, batch_);
  }

  void list_keys(workspace& buffers) {
    for (std::size_t index = 0; index < keys_.size(); ++index) {
      batch_keys& keys = keys_[index];
      keys.index(batch_.keys.at(job_.layout.lookups[index].source).entries);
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

  std::span<double> room_for_sums(const operation& task, std::size_t count, workspace& buffers) {
    payload& room =
        buffers.exchanged[sums_subject(task.subject, static_cast<pass_action>(task.action))];
    room = pool_.allocate<double>(count);
    return room.writable<double>();
  }

  void take_sums(std::uint32_t layer, pass_action action, workspace& buffers) {
    const std::uint32_t subject = sums_subject(layer, action);
    if (subject < buffers.exchanged.size() && !buffers.exchanged[subject].empty())
      net_.take_sums(layer, std::exchange(buffers.exchanged[subject], {}).view<double>());
  }

  void take_loss(const round_order& round, workspace& buffers) {
    const loss_totals totals = buffers.totals = net_.loss(batch_weight_);
    if (!std::isfinite(totals.loss))
      throw not_finite(round);
    if (round.batch.set == phase::train)
      return;
    net_.rank_rows(ranked_);
    buffers.ranked = pool_.copy_of<ranked_row>(ranked_);
  }

  error not_finite(const round_order& round) const {
    const auto layer = net_.first_layer_not_finite();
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
  const operation_list training_ = training_operations(*job_.model, job_.layout);
  const operation_list evaluation_ = evaluation_operations(*job_.model, job_.layout);

  std::uint32_t rank_;
  parameter_lender lender_;
  net net_;
  batch_reader train_reader_;
  std::optional<batch_reader> validation_reader_;
  std::optional<batch_reader> test_reader_;
  batch batch_;
  /// By lookup.
  std::vector<batch_keys> keys_;
  std::optional<batch_number> batch_read_;
  double batch_weight_ = 0;
  std::size_t first_row_ = 0;
  std::vector<ranked_row> ranked_;
};

}  // namespace

std::unique_ptr<worker_algorithm> make_back_propagation(const training_setup& setup,
                                                        std::uint32_t rank) {
  return std::make_unique<back_propagation>(setup, rank);
}

}  // namespace troupe::internal
