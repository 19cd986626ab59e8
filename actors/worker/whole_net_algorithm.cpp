#include "actors/worker/whole_net_algorithm.hpp"

#include <algorithm>
#include <cmath>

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

class workspace_buckets final : public bucket_memory {
 public:
  explicit workspace_buckets(workspace& buffers) : buffers_(buffers) {}

  std::span<const float> values(std::uint32_t bucket) override {
    return buffers_.values[bucket].view<float>();
  }

  std::span<float> gradients(std::uint32_t bucket) override {
    return buffers_.gradients[bucket].writable<float>();
  }

 private:
  workspace& buffers_;
};

}  // namespace

whole_net_algorithm::whole_net_algorithm(const training_setup& setup, std::uint32_t rank)
    : job_(*setup.job),
      pool_(*setup.pool),
      rank_(rank),
      training_(whole_net_operations(job_.layout, job_.algorithm.type, true)),
      evaluation_(whole_net_operations(job_.layout, "measure", false)),
      lender_(*job_.model, job_.layout, rank),
      net_(job_.model, job_.spec.cluster.threads_per_worker) {
  const train_spec& spec = job_.spec.train;
  const auto open = [&](phase set, const std::shared_ptr<const dataset>& data) {
    if (data) {
      readers_.at(static_cast<std::size_t>(set))
          .emplace(data, batching{spec.batch_size, set == phase::train && spec.shuffle, spec.seed},
                   rank, job_.layout.settings.workers);
    }
  };
  open(phase::train, job_.data.train);
  open(phase::validation, job_.data.validation);
  open(phase::test, job_.data.test);
}

void whole_net_algorithm::compute(const operation& task, const round_order& round,
                                  workspace& buffers) {
  if (static_cast<whole_net_action>(task.action) == whole_net_action::read_next_batch) {
    if (round.next)
      read(*round.next);
    return;
  }
  read(round.batch);
  buffers.weightless = part_.batch_weight == 0;
  workspace_buckets buckets(buffers);
  // So that the layers' squares are this round's, even if none of them runs.
  run_layers(0, round.batch.set, round, part_, buckets);
  if (round.batch.set == phase::train) {
    for (std::uint32_t index = 0; index < job_.layout.buckets.size(); ++index) {
      buffers.gradients[index] = pool_.allocate<float>(job_.layout.buckets[index].count);
      std::ranges::fill(buckets.gradients(index), 0.0F);
    }
    buffers.totals = train(round, part_, buckets);
  } else {
    buffers.totals = measure(round, part_, buckets, ranked_);
    buffers.ranked = pool_.copy_of<ranked_row>(ranked_);
  }
  buffers.layer_squares = net_.layer_squares();
  if (!std::isfinite(buffers.totals.loss)) {
    throw failure(
        "{}step {}: the loss is not finite under {}; lower train.optimizer.lr, or check the data "
        "and the starting weights",
        round.batch.set == phase::train ? "" : "measuring the model after ", round.step,
        job_.algorithm.type);
  }
}

void whole_net_algorithm::run_layers(std::size_t count, phase set, const round_order& round,
                                     const batch_part& part, bucket_memory& buckets) {
  net_.begin(part.rows, {set, part.first_row, job_.spec.train.seed, round.batch.number,
                         round.measures_layers, job_.spec.cluster.compute_precision});
  lender_.begin_round();
  for (std::size_t layer = 0; layer < count; ++layer)
    net_.forward(layer, lender_.values(layer, buckets));
}

void whole_net_algorithm::read(batch_number wanted) {
  if (std::exchange(batch_read_, wanted) == wanted)
    return;
  batch_reader& reader = readers_.at(static_cast<std::size_t>(wanted.set)).value();
  const range own = even_part(reader.rows_in(wanted.number), job_.layout.settings.workers, rank_);
  part_.first_row = own.first;
  part_.batch_weight = reader.read(wanted.number, own, part_.rows);
}

}  // namespace troupe::internal
