#include <algorithm>

#include "actors/worker/whole_net_algorithm.hpp"
#include "learning/net/rbm_chain.hpp"

namespace troupe::internal {
namespace {

/// Trains the last layer, an RBM, on the output of those below. They are frozen, and run as they
/// do in scoring.
class contrastive_divergence final : public whole_net_algorithm {
 public:
  contrastive_divergence(const training_setup& setup, std::uint32_t rank)
      : whole_net_algorithm(setup, rank),
        top_(job().model->layers.size() - 1),
        chain_(rbm_of(*top().make()).value()),
        checks_range_(job().data.preprocessing->rules() == reading_rules::canonical) {}

 private:
  const graph_layer& top() const { return job().model->layers[top_]; }

  loss_totals train(const round_order& round, batch_part& part, bucket_memory& buckets) override {
    const visible_data data = run_layers_below(phase::test, round, part, buckets);
    if (checks_range_)
      check_range(data.values);
    const random_stream random(job().spec.train.seed, top().name);
    const loss_totals totals =
        chain_.diverge(lender().values(top_, buckets), data,
                       {job().algorithm.gibbs_steps, random.branch(round.batch.number),
                        part.first_row, part.batch_weight},
                       lender().gradient_room(top_, buckets));
    lender().keep_gradients(top_, buckets);
    return totals;
  }

  loss_totals measure(const round_order& round, const batch_part& part, bucket_memory& buckets,
                      std::vector<ranked_row>& /*ranked*/) override {
    const visible_data data = run_layers_below(round.batch.set, round, part, buckets);
    return chain_.reconstruct(lender().values(top_, buckets), data);
  }

  visible_data run_layers_below(phase set, const round_order& round, const batch_part& part,
                                bucket_memory& buckets) {
    // The chain makes the RBM's output for itself, so only a debug report needs the layer run.
    run_layers(round.measures_layers ? top_ + 1 : top_, set, round, part, buckets);
    return {layers().output_of(top().input_numbers.front()),
            std::span(part.rows.weights).first(part.rows.rows)};
  }

  void check_range(std::span<const float> visible) const {
    const auto outside =
        std::ranges::find_if(visible, [](float value) { return value < 0 || value > 1; });
    if (outside != visible.end()) {
      throw bad_input(
          "layer {} can reconstruct only values from 0 to 1, but '{}' gives it {}; scale them, or "
          "put a sigmoid layer between the two",
          top().name, top().inputs.front(), *outside);
    }
  }

  std::size_t top_;
  gibbs_chain chain_;
  /// A run of format 1 goes on as it began.
  bool checks_range_;
};

}  // namespace

std::unique_ptr<worker_algorithm> make_contrastive_divergence(const training_setup& setup,
                                                              std::uint32_t rank) {
  return std::make_unique<contrastive_divergence>(setup, rank);
}

}  // namespace troupe::internal
