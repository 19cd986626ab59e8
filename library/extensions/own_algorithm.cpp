// Makes a program's own worker algorithm an entry of the same registry as the built-in ones.

#include <algorithm>
#include <troupe/worker_algorithm.hpp>

#include "config/names.hpp"
#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/whole_net_algorithm.hpp"
#include "learning/base/random.hpp"
#include "learning/kernels/scaled_sum.hpp"
#include "library/extensions/own_code.hpp"

namespace troupe::internal {
namespace {

/// A round's values, with other room for gradients: layers overwrite theirs, and a step may add up
/// several passes.
class scratch_buckets final : public bucket_memory {
 public:
  scratch_buckets(bucket_memory& round, std::vector<std::vector<float>>& room)
      : round_(round), room_(room) {}

  std::span<const float> values(std::uint32_t bucket) override { return round_.values(bucket); }
  std::span<float> gradients(std::uint32_t bucket) override { return room_[bucket]; }

 private:
  bucket_memory& round_;
  std::vector<std::vector<float>>& room_;
};

std::size_t place_of_name(std::string_view what, std::string_view name,
                          const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    const std::vector<std::string_view> views(names.begin(), names.end());
    throw bad_input("there is no {} \"{}\"; {}", what, excerpt(name), suggest_name(name, views));
  }
  return found - names.begin();
}

class own_algorithm final : public whole_net_algorithm, private training_step {
 public:
  own_algorithm(const algorithm_setup& setup, const std::string& name,
                std::unique_ptr<troupe::worker_algorithm> own)
      : whole_net_algorithm(setup, name),
        whose_(fmt::format("train.algorithm ({})", name)),
        own_(std::move(own)) {
    for (const internal::source& offered : model().sources)
      source_names_.push_back(offered.name);
    for (const parameter& tensor : model().parameters)
      parameter_names_.push_back(tensor.name);
    for (const bucket& part : layout().buckets)
      pass_gradients_.emplace_back(part.count);
  }

 private:
  /// What lasts for one call of the program's `train`.
  struct step_state {
    const round_order* round = nullptr;
    batch_part* part = nullptr;
    bucket_memory* buckets = nullptr;
    /// Of the first forward pass.
    std::optional<loss_totals> totals;
    bool may_go_back = false;
  };

  loss_totals train(const round_order& round, batch_part& part, bucket_memory& buckets) override {
    step_ = {&round, &part, &buckets};
    if (rows() > 0)
      call_own_code(whose_, [&] { own_->train(*this); });
    return step_.totals.value_or(loss_totals{.rows = static_cast<double>(rows())});
  }

  loss_totals measure(const round_order& round, const batch_part& part, bucket_memory& buckets,
                      std::vector<ranked_row>& ranked) override {
    run_layers(model().layers.size(), round.batch.set, round, part, buckets);
    loss_totals totals = layers().loss(part.batch_weight);
    layers().rank_rows(ranked);
    return totals;
  }

  std::uint64_t number() const override { return step_.round->batch.number; }

  std::uint64_t seed() const override {
    return random_stream(job_seed(), "train.algorithm").bits(number());
  }

  std::size_t rows() const override { return step_.part->rows.rows; }
  std::size_t first_row() const override { return step_.part->first_row; }
  double batch_weight() const override { return step_.part->batch_weight; }

  std::span<float> source(std::string_view name) override {
    const std::size_t number = place_of_name("source", name, source_names_);
    return step_.part->rows.sources[model().places[number].index];
  }

  std::span<float> labels() override { return step_.part->rows.labels; }
  std::span<float> weights() override { return step_.part->rows.weights; }
  const std::vector<std::string>& parameter_names() const override { return parameter_names_; }

  std::span<const float> values(std::string_view name) const override {
    const holding& run = holding_of(name);
    return step_.buckets->values(run.bucket).subspan(run.offset, run.elements.count);
  }

  std::span<float> gradient(std::string_view name) override {
    const holding& run = holding_of(name);
    return step_.buckets->gradients(run.bucket).subspan(run.offset, run.elements.count);
  }

  double forward() override {
    run_layers(model().layers.size(), phase::train, *step_.round, *step_.part, *step_.buckets);
    const loss_totals totals = layers().loss(batch_weight());
    if (!step_.totals)
      step_.totals = totals;
    step_.may_go_back = true;
    return share_of_batch(totals.loss, batch_weight());
  }

  std::span<const float> output() override {
    require_flat_output("output");
    return layers().output_of(source_names_.size() + model().layers.size() - 1);
  }

  std::span<float> output_gradient() override {
    require_flat_output("output_gradient");
    return layers().loss_gradient();
  }

  void backward(float scale) override {
    require_forward("backward");
    // Layers that work in place overwrite the loss's gradient.
    step_.may_go_back = false;
    scratch_buckets scratch(*step_.buckets, pass_gradients_);
    for (std::size_t layer = model().layers.size(); layer-- > 0;) {
      layers().backward(layer, parameters().values(layer, scratch),
                        parameters().gradient_room(layer, scratch));
      parameters().keep_gradients(layer, scratch);
    }
    for (std::uint32_t index = 0; index < pass_gradients_.size(); ++index) {
      const std::span<float> total = step_.buckets->gradients(index);
      add_scaled(total, pass_gradients_[index], scale, total);
    }
  }

  void require_forward(std::string_view call) const {
    if (!step_.may_go_back)
      throw failure("{} needs a call of forward before it, with no backward between them", call);
  }

  /// Inside the net, a row of several channels is not row-major.
  void require_flat_output(std::string_view call) const {
    require_forward(call);
    if (model().layers.back().output.size() != 1)
      throw bad_input("{} needs flat rows; end the model with a flatten layer", call);
  }

  /// Only a partitioned plan cuts a parameter.
  const holding& holding_of(std::string_view name) const {
    return layout().holdings[place_of_name("parameter", name, parameter_names_)].front();
  }

  std::string whose_;
  std::unique_ptr<troupe::worker_algorithm> own_;
  std::vector<std::string> source_names_;
  std::vector<std::string> parameter_names_;
  /// By bucket.
  std::vector<std::vector<float>> pass_gradients_;
  step_state step_;
};

algorithm_maker read_own_algorithm(const std::string& name, const worker_algorithm_maker& make,
                                   section& options) {
  // The program's maker declares its options by reading them.
  make_own_part(make, options);
  return [name, make, options](const algorithm_setup& setup) {
    section unshared = options;
    return std::make_unique<own_algorithm>(setup, name, make_own_part(make, unshared));
  };
}

/// `training_step` runs a pass without a pause in which Workers could exchange anything.
void require_independent_passes(const algorithm_request& request) {
  require_loss_gradient(request);
  require_whole_dense_net(request);
  for (const graph_layer& node : request.model.layers) {
    if (node.traits.forward_sums + node.traits.backward_sums > 0) {
      throw request.refuse(
          fmt::format("cannot train '{}', a {}, which needs sums over all workers' "
                      "rows; use layer_norm, or back_propagation",
                      node.name, node.type));
    }
  }
}

}  // namespace
}  // namespace troupe::internal

namespace troupe {

void register_worker_algorithm(const std::string& name, worker_algorithm_maker make) {
  internal::require_registrable("worker algorithm", name, make != nullptr);
  auto read = [name, make = std::move(make)](internal::section& options) {
    return internal::read_own_algorithm(name, make, options);
  };
  internal::register_algorithm_type({.name = name,
                                     .read = std::move(read),
                                     .require_suitable = internal::require_independent_passes});
}

}  // namespace troupe
