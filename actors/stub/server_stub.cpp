#include <algorithm>
#include <set>

#include "actors/stub/stub.hpp"
#include "learning/plan/sum_tree.hpp"

namespace troupe::internal {
namespace {

class server_stub final : public stub {
 public:
  server_stub(training_setup given, executor& lane)
      : stub(std::move(given), lane), buckets_(layout().buckets.size()) {
    for (const neighbours& seat : setup().ranks)
      ranks_.push_back(seat.rank);
    subtrees_ = whole_subtrees(ranks_, layout().settings.workers);
  }

  void on(actor_address from, message::push push) override {
    auto& gradients = buckets_.at(push.bucket).gradients;
    buckets_[push.bucket].weightless = push.weightless;
    gradients.emplace(from.index, std::move(push.gradient));
    const range subtree = *std::find_if(subtrees_.begin(), subtrees_.end(),
                                        [&](range ranks) { return from.index < ranks.end(); });
    const auto first = gradients.lower_bound(subtree.first);
    const auto last = gradients.lower_bound(subtree.end());
    if (static_cast<std::size_t>(std::distance(first, last)) < subtree.count)
      return;
    std::vector<payload> leaves;
    for (auto leaf = first; leaf != last; ++leaf)
      leaves.push_back(std::move(leaf->second));
    gradients.erase(first, last);
    if (subtree.count == 1)
      send_share(push.bucket, push.step, subtree, leaves.front());
    else
      add_and_send(push.bucket, push.step, subtree, std::move(leaves));
  }

  void on(actor_address /*from*/, message::slice_values reply) override {
    const slice& part = layout().slices.at(reply.slice);
    bucket_state& state = buckets_[part.bucket];
    if (reply.version != state.version || state.missing.erase(reply.slice) == 0)
      return;
    if (state.values.empty())
      state.values = setup().pool->allocate<float>(layout().buckets[part.bucket].count);
    std::copy_n(reply.values.view<float>().data(), part.elements.count,
                state.values.writable<float>().data() + part.elements.first);
    if (!state.missing.empty())
      return;
    const payload values = std::exchange(state.values, {});
    for (const std::uint32_t rank : ranks_)
      provide(rank, {part.bucket, reply.version, values});
  }

  void on(actor_address /*from*/, message::collective_result /*result*/) override {
    throw failure("a stub on the servers road got the result of a collective");
  }

 private:
  std::optional<awaited> awaited_values() const override {
    for (const bucket_state& state : buckets_) {
      if (!state.missing.empty())
        return awaited{fmt::format("step {}", *state.version),
                       "values",
                       {server_at{layout().slices[*state.missing.begin()].server}}};
    }
    return std::nullopt;
  }

  struct bucket_state {
    /// By rank, until their subtree is whole.
    std::map<std::size_t, payload> gradients;
    bool weightless = false;
    /// The version that is being put together, and the slices that it lacks. There is only one:
    /// the next needs gradients that are computed from this.
    std::optional<std::uint64_t> version;
    std::set<std::uint32_t> missing;
    payload values;
  };

  /// Returns whether this is the first word of that version.
  bool expect(std::uint32_t bucket, std::uint64_t version) {
    bucket_state& state = buckets_[bucket];
    if (std::exchange(state.version, version) == version)
      return false;
    const range slices = layout().buckets[bucket].slices;
    for (std::size_t index = slices.first; index < slices.end(); ++index)
      state.missing.insert(static_cast<std::uint32_t>(index));
    return true;
  }

  void get_first_values(std::uint32_t /*worker*/, std::uint32_t bucket) override {
    if (!expect(bucket, setup().start.step))
      return;
    for (const std::uint32_t index : buckets_[bucket].missing)
      post(server_at{layout().slices[index].server}, message::get{index, setup().start.step});
  }

  void add_and_send(std::uint32_t bucket, std::uint64_t step, range subtree,
                    std::vector<payload> leaves) {
    payload sum = setup().pool->allocate<float>(layout().buckets[bucket].count);
    const std::span<float> room = sum.writable<float>();
    shell().offload(
        lane(),
        [subtree, room, leaves = std::move(leaves)] {
          std::vector<partial_sum> parts;
          parts.reserve(leaves.size());
          for (const payload& leaf : leaves)
            parts.push_back({{subtree.first + parts.size(), 1}, leaf.view<float>()});
          sum_along_tree(parts, room);
        },
        [this, bucket, step, subtree, sum] { send_share(bucket, step, subtree, sum); });
  }

  void send_share(std::uint32_t bucket, std::uint64_t step, range ranks, const payload& gradient) {
    expect(bucket, step + 1);
    for (const std::uint32_t index : buckets_[bucket].missing) {
      const slice& part = layout().slices[index];
      post(server_at{part.server},
           message::update{index, step, ranks, gradient.part<float>(part.elements),
                           buckets_[bucket].weightless});
    }
  }

  std::vector<std::uint32_t> ranks_;
  std::vector<range> subtrees_;
  std::vector<bucket_state> buckets_;
};

}  // namespace

std::shared_ptr<stub> make_server_stub(training_setup setup, executor& lane) {
  return std::make_shared<server_stub>(std::move(setup), lane);
}

}  // namespace troupe::internal
