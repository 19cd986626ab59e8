#include <algorithm>
#include <set>

#include "actors/stub/stub.hpp"
#include "learning/kernels/copying.hpp"
#include "learning/plan/buckets.hpp"
#include "learning/plan/sum_tree.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {
namespace {

/// So few bytes are added in less time than it takes to hand them to the compute thread.
constexpr std::size_t most_bytes_added_at_once = 16384;

class server_stub final : public stub {
 public:
  server_stub(training_setup given, executor& compute_thread)
      : stub(std::move(given), compute_thread) {
    for (std::uint32_t bucket = 0; bucket < layout().buckets.size(); ++bucket)
      add_bucket(bucket);
  }

  void on(actor_address from, message::push push) override {
    bucket_state& state = buckets_.at({setup().group_of(from.index), push.bucket});
    const std::uint32_t place = place_in(push.bucket, from.index);
    state.weightless = push.weightless;
    state.gradients.emplace(place, std::move(push.gradient));
    if (layout().buckets[push.bucket].factored) {
      if (state.gradients.size() == state.workers.size())
        send_factors(state, push.step);
      return;
    }
    const range subtree = *std::find_if(state.subtrees.begin(), state.subtrees.end(),
                                        [&](range places) { return place < places.end(); });
    const auto first = state.gradients.lower_bound(subtree.first);
    const auto last = state.gradients.lower_bound(subtree.end());
    if (static_cast<std::size_t>(std::distance(first, last)) < subtree.count)
      return;
    std::vector<gradient_share> leaves;
    for (auto leaf = first; leaf != last; ++leaf)
      leaves.push_back({{leaf->first, 1}, std::move(leaf->second)});
    state.gradients.erase(first, last);
    if (subtree.count == 1 ||
        subtree.count * leaves.front().gradient.size() <= most_bytes_added_at_once)
      send_share(state, push.step, subtree, sum_of(leaves, format_of(push.bucket), *setup().pool));
    else
      add_and_send(state, push.step, subtree, std::move(leaves));
  }

  void on(actor_address /*from*/, message::slice_values reply) override {
    const slice& part = layout().slices.at(reply.slice);
    bucket_state& state = buckets_.at({reply.group, part.bucket});
    if (reply.version != state.version || state.missing.erase(reply.slice) == 0)
      return;
    keep_values(state.next, reply.slice, std::move(reply.values));
    if (!state.missing.empty())
      return;
    message::bucket_values values = std::exchange(state.next, {});
    values.bucket = part.bucket;
    values.version = reply.version;
    for (const std::uint32_t worker : state.workers)
      provide(worker, values);
  }

  void on(actor_address /*from*/, message::collective_result /*result*/) override {
    throw failure("a stub that uses no ring got the result of a collective");
  }

 private:
  /// One bucket of one worker group.
  struct bucket_state {
    std::uint32_t group = 0;
    std::uint32_t bucket = 0;
    /// Its contributors on this node, and the subtrees that their places make up.
    std::vector<std::uint32_t> workers;
    std::vector<range> subtrees;
    /// If it is factored, one of its Servers on each node that has any.
    std::vector<std::uint32_t> factor_servers;
    /// By place, until their subtree is whole, or for factors until all are in.
    std::map<std::size_t, payload> gradients;
    bool weightless = false;
    /// The version that is being put together, and the slices that it lacks. There is only one:
    /// the next needs gradients that are computed from this.
    std::optional<std::uint64_t> version;
    std::set<std::uint32_t> missing;
    message::bucket_values next;
  };

  void add_bucket(std::uint32_t bucket) {
    const auto& contributors = layout().buckets[bucket].contributors;
    std::map<std::uint32_t, std::vector<std::uint32_t>> places_by_group;
    for (const neighbours& local : setup().ranks) {
      if (!std::ranges::binary_search(contributors, setup().rank_of(local.rank)))
        continue;
      const std::uint32_t group = setup().group_of(local.rank);
      places_by_group[group].push_back(place_in(bucket, local.rank));
      buckets_.try_emplace({group, bucket}, bucket_state{group, bucket})
          .first->second.workers.push_back(local.rank);
    }
    for (const auto& [group, places] : places_by_group) {
      bucket_state& state = buckets_[{group, bucket}];
      state.subtrees = whole_subtrees(places, static_cast<std::uint32_t>(contributors.size()));
      if (layout().buckets[bucket].factored)
        state.factor_servers = first_server_of_each_node(bucket);
    }
  }

  std::vector<std::uint32_t> first_server_of_each_node(std::uint32_t bucket) const {
    std::vector<std::uint32_t> first;
    std::set<node_index> reached;
    for (const std::uint32_t server : servers_of(layout(), bucket)) {
      if (reached.insert(setup().actors.servers[server]).second)
        first.push_back(server);
    }
    return first;
  }

  /// Workers read a slice where its Server wrote it, unless they need it joined to others.
  void keep_values(message::bucket_values& next, std::uint32_t index, payload values) const {
    const slice& part = layout().slices[index];
    const bucket& whole = layout().buckets[part.bucket];
    if (values.size() != part.elements.count * sizeof(float))
      throw failure("slice {} came with {} bytes of values", index, values.size());
    if (whole.factored) {
      next.slices.resize(whole.slices.count);
      next.slices[index - whole.slices.first] = std::move(values);
    } else if (whole.slices.count == 1) {
      next.values = std::move(values);
    } else {
      if (next.values.empty())
        next.values = setup().pool->allocate<float>(whole.count);
      copy_from_another_core(next.values.writable<std::byte>().subspan(
                                 part.elements.first * sizeof(float), values.size()),
                             values.view<std::byte>());
    }
  }

  server_at server_of(const bucket_state& state, std::uint32_t slice) const {
    return setup().server_for(state.group, layout().slices[slice].server);
  }

  std::optional<awaited> awaited_values() const override {
    for (const auto& entry : buckets_) {
      const bucket_state& state = entry.second;
      if (!state.missing.empty())
        return awaited{fmt::format("step {}", *state.version),
                       "values",
                       {server_of(state, *state.missing.begin())}};
    }
    return std::nullopt;
  }

  /// Begins to put that version together. Returns false if it has begun already.
  bool expect(bucket_state& state, std::uint64_t version) {
    if (std::exchange(state.version, version) == version)
      return false;
    const range slices = layout().buckets[state.bucket].slices;
    for (std::size_t index = slices.first; index < slices.end(); ++index)
      state.missing.insert(static_cast<std::uint32_t>(index));
    return true;
  }

  void get_first_values(std::uint32_t worker, std::uint32_t bucket) override {
    bucket_state& state = buckets_.at({setup().group_of(worker), bucket});
    const std::uint64_t version = setup().first_step(state.group);
    if (!expect(state, version))
      return;
    for (const std::uint32_t index : state.missing)
      post(server_of(state, index), message::get{index, version, state.group});
  }

  void add_and_send(bucket_state& state, std::uint64_t step, range subtree,
                    std::vector<gradient_share> leaves) {
    const auto sum = std::make_shared<payload>();
    context().offload(
        compute_thread(),
        [this, sum, format = format_of(state.bucket), leaves = std::move(leaves)] {
          *sum = sum_of(leaves, format, *setup().pool);
        },
        [this, &state, step, subtree, sum] { send_share(state, step, subtree, *sum); });
  }

  void send_share(bucket_state& state, std::uint64_t step, range places, const payload& gradient) {
    expect(state, step + 1);
    for (const std::uint32_t index : state.missing)
      post(server_of(state, index),
           message::update{
               index, step, places,
               part_of(gradient, format_of(state.bucket), layout().slices[index].elements),
               state.weightless, state.group, format_of(state.bucket)});
  }

  void send_factors(bucket_state& state, std::uint64_t step) {
    expect(state, step + 1);
    message::factors shares{state.bucket,          step, setup().here,
                            state.workers.front(), {},   state.weightless};
    for (auto& entry : std::exchange(state.gradients, {}))
      shares.by_rank.push_back(std::move(entry.second));
    for (const std::uint32_t server : state.factor_servers)
      post(server_at{server}, shares);
  }

  /// By group and bucket.
  std::map<std::pair<std::uint32_t, std::uint32_t>, bucket_state> buckets_;
};

}  // namespace

std::shared_ptr<stub> make_server_stub(training_setup setup, executor& compute_thread) {
  return std::make_shared<server_stub>(std::move(setup), compute_thread);
}

}  // namespace troupe::internal
