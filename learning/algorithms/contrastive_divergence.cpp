#include <algorithm>

#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/whole_net_algorithm.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/net/rbm_chain.hpp"

namespace troupe::internal {
namespace {

constexpr const char* divergence_name = "contrastive_divergence";

namespace divergence_keys {
constexpr integer_option k{"k", "Gibbs steps for each batch.", {1, 100'000}, 1};
}

/// Trains the last layer, an RBM, on the output of those below. They are frozen, and run as they
/// do in scoring.
class contrastive_divergence final : public whole_net_algorithm {
 public:
  contrastive_divergence(const algorithm_setup& setup, std::uint32_t gibbs_steps)
      : whole_net_algorithm(setup, divergence_name),
        gibbs_steps_(gibbs_steps),
        top_(model().layers.size() - 1),
        chain_(rbm_of(*top().make()).value()),
        checks_range_(setup.data.preprocessing->rules() == reading_rules::canonical) {}

 private:
  const graph_layer& top() const { return model().layers[top_]; }

  loss_totals train(const round_order& round, batch_part& part, bucket_memory& buckets) override {
    const visible_data data = run_layers_below(phase::test, round, part, buckets);
    if (checks_range_)
      check_range(data.values);
    const random_stream random(job_seed(), top().name);
    loss_totals totals = chain_.diverge(
        parameters().values(top_, buckets), data,
        {gibbs_steps_, random.branch(round.batch.number), part.first_row, part.batch_weight},
        parameters().gradient_room(top_, buckets));
    parameters().keep_gradients(top_, buckets);
    return totals;
  }

  loss_totals measure(const round_order& round, const batch_part& part, bucket_memory& buckets,
                      std::vector<ranked_row>& /*ranked*/) override {
    const visible_data data = run_layers_below(round.batch.set, round, part, buckets);
    return chain_.reconstruct(parameters().values(top_, buckets), data);
  }

  visible_data run_layers_below(phase set, const round_order& round, const batch_part& part,
                                bucket_memory& buckets) {
    // The chain makes the RBM's output for itself, so only a debug report needs the layer run.
    run_layers(round.measures_layers ? top_ + 1 : top_, set, round, part, buckets);
    return {layers().output_of(top().input_numbers.front()),
            std::span(part.rows.weights).first(part.rows.rows)};
  }

  void check_range(std::span<const float> visible) const {
    if (const auto outside = first_outside(visible, 0, 1)) {
      throw bad_input(
          "layer {} can reconstruct only values from 0 to 1, but '{}' gives it {}; scale them, or "
          "put a sigmoid layer between the two",
          top().name, top().inputs.front(), *outside);
    }
  }

  std::uint32_t gibbs_steps_;
  std::size_t top_;
  gibbs_chain chain_;
  /// Runs whose data is read by the rules of format 1 may hold other values, and must still resume.
  bool checks_range_;
};

algorithm_maker read_divergence(section& options) {
  const auto steps = static_cast<std::uint32_t>(divergence_keys::k.read(options));
  return [steps](const algorithm_setup& setup) {
    return std::make_unique<contrastive_divergence>(setup, steps);
  };
}

void require_lone_rbm_last(const algorithm_request& request) {
  require_whole_dense_net(request);
  const graph& model = request.model;
  const graph_layer& last = model.layers.back();
  if (!rbm_of(*last.make())) {
    throw request.refuse(fmt::format(
        "trains the last layer, which must be an rbm, but '{}' is a {}; end the model there",
        last.name, last.type));
  }
  const auto is_tied_to_last = [&](const graph_layer& node) {
    return std::ranges::any_of(node.uses, [&](const parameter_use& use) {
      return (&model.layers[model.parameters[use.parameter].layer] == &last) != (&node == &last);
    });
  };
  if (std::ranges::any_of(model.layers, is_tied_to_last) ||
      std::ranges::count(last.phases, false) > 0) {
    throw request.refuse(
        fmt::format("trains '{}' alone and always, so remove its phases, and any "
                    "share_from that ties it to another layer",
                    last.name));
  }
  if (!model.heads.front().loss->is_reconstruction())
    throw bad_input(R"(model.loss: {} needs the loss "reconstruction")", request.name);
}

void freeze_all_but_last_layer(graph& model) {
  for (parameter& tensor : model.parameters)
    tensor.settings.frozen |= tensor.layer + 1 < model.layers.size();
}

}  // namespace

algorithm_type contrastive_divergence_type() {
  return {.name = divergence_name,
          .description = "Trains the last layer, an rbm, on the output of the frozen layers below.",
          .options = {divergence_keys::k},
          .read = read_divergence,
          .require_suitable = require_lone_rbm_last,
          .freeze_untrained = freeze_all_but_last_layer};
}

}  // namespace troupe::internal
