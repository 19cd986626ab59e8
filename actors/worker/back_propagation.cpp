#include "learning/plan/back_propagation.hpp"

#include <array>
#include <cmath>

#include "actors/worker/worker_algorithm.hpp"
#include "learning/data/batch_reader.hpp"

namespace troupe::internal {
namespace {

/// The operations of the last round, which adds up the Workers' test results.
enum summing_action : std::uint32_t { offer_sums, take_sums };

class back_propagation final : public worker_algorithm {
 public:
  back_propagation(const training_setup& setup, std::uint32_t rank)
      : job_(*setup.job),
        pool_(*setup.pool),
        steps_(setup.last_step()),
        net_(job_.model, job_.spec.cluster.threads_per_worker),
        train_reader_(job_.data.train,
                      {job_.spec.train.batch_size, job_.spec.train.shuffle, job_.spec.train.seed},
                      rank, job_.spec.cluster.workers) {
    if (job_.data.test)
      test_reader_.emplace(job_.data.test, batching{job_.spec.train.batch_size}, rank,
                           job_.spec.cluster.workers);
  }

  const operation_list& operations(std::uint64_t round) const override {
    if (round < steps_)
      return training_;
    return has_batch(round) ? evaluation_ : summing_;
  }

  void compute(const operation& task, std::uint64_t round, workspace& buffers) override {
    if (!has_batch(round)) {
      sum_test(task, buffers);
      return;
    }
    switch (static_cast<pass_action>(task.action)) {
      case pass_action::take_batch:
        read(round);
        net_.begin(batch_, round < steps_);
        break;
      case pass_action::forward:
        net_.forward(task.subject, values_of(task.subject, buffers));
        break;
      case pass_action::loss:
        take_loss(round, buffers);
        break;
      case pass_action::backward:
        net_.backward(task.subject, values_of(task.subject, buffers),
                      gradients_of(task.subject, buffers));
        break;
      case pass_action::read_next_batch:
        if (has_batch(round + 1))
          read(round + 1);
        break;
    }
  }

 private:
  bool has_batch(std::uint64_t round) const { return round < steps_ + job_.test_batches; }

  void read(std::uint64_t round) {
    if (std::exchange(round_read_, round) != round)
      batch_weight_ = round < steps_ ? train_reader_.read(round, batch_)
                                     : test_reader_->read(round - steps_, batch_);
  }

  std::span<const float> values_of(std::size_t layer, const workspace& buffers) const {
    const layer_place& place = job_.layout.layers[layer];
    if (place.elements.count == 0)
      return {};
    return buffers.values[place.bucket].view<float>().subspan(place.elements.first,
                                                              place.elements.count);
  }

  std::span<float> gradients_of(std::size_t layer, workspace& buffers) {
    const layer_place& place = job_.layout.layers[layer];
    if (place.elements.count == 0)
      return {};
    payload& gradient = buffers.gradients[place.bucket];
    if (gradient.empty())
      gradient = pool_.allocate<float>(job_.layout.buckets[place.bucket].count);
    return gradient.writable<float>().subspan(place.elements.first, place.elements.count);
  }

  void take_loss(std::uint64_t round, workspace& buffers) {
    const loss_totals totals = buffers.totals = net_.loss(batch_weight_);
    if (!std::isfinite(totals.loss))
      throw not_finite(round);
    if (round >= steps_)
      own_test_ += totals;
  }

  error not_finite(std::uint64_t round) const {
    const auto layer = net_.first_layer_not_finite();
    const std::string& name =
        job_.model->layers[layer.value_or(job_.model->layers.size() - 1)].name;
    return failure(
        "{}: the loss is not finite, {} of layer {}; lower train.optimizer.lr, or check the data "
        "and the starting weights",
        round < steps_ ? fmt::format("step {}", round)
                       : fmt::format("testing after step {}", steps_),
        layer ? "starting with the output" : "from the huge output", name);
  }

  void sum_test(const operation& task, workspace& buffers) {
    if (task.action == offer_sums) {
      const std::array own{own_test_.loss, own_test_.correct, own_test_.weight, own_test_.rows};
      buffers.sums = pool_.copy_of<double>(own);
    } else {
      const auto sums = buffers.sums.view<double>();
      buffers.test = {sums[0], sums[1], sums[2], sums[3]};
    }
  }

  const prepared_job& job_;
  buffer_pool& pool_;
  const std::uint64_t steps_;
  const operation_list training_ = training_operations(*job_.model, job_.layout);
  const operation_list evaluation_ = evaluation_operations(*job_.model, job_.layout);
  const operation_list summing_ = {
      {operation_kind::compute, "offer the test results", 0, offer_sums},
      {operation_kind::collective, "sum the test results", 0, 0, {0}},
      {operation_kind::compute, "take the test results", 0, take_sums, {1}}};

  net net_;
  batch_reader train_reader_;
  std::optional<batch_reader> test_reader_;
  batch batch_;
  std::optional<std::uint64_t> round_read_;
  double batch_weight_ = 0;
  loss_totals own_test_;
};

}  // namespace

std::unique_ptr<worker_algorithm> make_back_propagation(const training_setup& setup,
                                                        std::uint32_t rank) {
  return std::make_unique<back_propagation>(setup, rank);
}

}  // namespace troupe::internal
