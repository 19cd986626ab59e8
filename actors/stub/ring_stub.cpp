#include <algorithm>

#include "actors/stub/stub.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {
namespace {

/// Keeps the Stub's calls apart from those that Workers make on the same Collective.
constexpr std::uint32_t scatter_calls = 1U << 31U;
constexpr std::uint32_t gather_calls = scatter_calls | (1U << 30U);

class ring_stub final : public stub {
 public:
  ring_stub(training_setup given, executor& compute_thread)
      : stub(std::move(given), compute_thread), weightless_(setup().cluster().worker_groups) {}

  void on(actor_address from, message::push push) override {
    weightless_[setup().group_of(from.index)][push.bucket] = push.weightless;
    call(from.index, collective_kind::reduce_scatter, push.bucket, push.step,
         std::move(push.gradient));
  }

  void on(actor_address from, message::collective_result result) override {
    const std::uint32_t worker = from.index;
    const std::uint32_t group = setup().group_of(worker);
    const std::uint32_t bucket = result.id.operation & ~gather_calls;
    const std::uint64_t step = result.id.step;
    if ((result.id.operation & gather_calls) == gather_calls) {
      provide(worker, {bucket, step, std::move(result.buffer)});
    } else if (const auto index = own_slice(worker, bucket)) {
      post(ask(group, *index, step),
           message::update{
               *index,
               step,
               {0, layout().buckets[bucket].contributors.size()},
               part_of(result.buffer, format_of(bucket), layout().slices[*index].elements),
               weightless_[group][bucket],
               group,
               format_of(bucket)});
    } else {
      gather(worker, bucket, step + 1, {}, {});
    }
  }

  void on(actor_address /*from*/, message::slice_values reply) override {
    const slice& part = layout().slices.at(reply.slice);
    const bucket& whole = layout().buckets[part.bucket];
    asked_.erase({reply.group, reply.slice});
    gather(setup().worker_of(reply.group, whole.contributors[reply.slice - whole.slices.first]),
           part.bucket, reply.version, part.elements, reply.values);
  }

 private:
  server_at server_of(std::uint32_t group, std::uint32_t slice) const {
    return setup().server_for(group, layout().slices[slice].server);
  }

  /// Notes that the slice's values are awaited, and returns its Server.
  server_at ask(std::uint32_t group, std::uint32_t slice, std::uint64_t step) {
    asked_[{group, slice}] = step;
    return server_of(group, slice);
  }

  std::optional<awaited> awaited_values() const override {
    if (asked_.empty())
      return std::nullopt;
    const auto& [key, step] = *asked_.begin();
    return awaited{fmt::format("step {}", step), "values", {server_of(key.first, key.second)}};
  }

  /// None if the bucket is too small to give every contributor a segment.
  std::optional<std::uint32_t> own_slice(std::uint32_t worker, std::uint32_t bucket) const {
    const range slices = layout().buckets[bucket].slices;
    const std::uint32_t place = place_in(bucket, worker);
    return place < slices.count ? std::optional{static_cast<std::uint32_t>(slices.first + place)}
                                : std::nullopt;
  }

  void get_first_values(std::uint32_t worker, std::uint32_t bucket) override {
    const std::uint32_t group = setup().group_of(worker);
    const std::uint64_t version = setup().first_step(group);
    if (const auto index = own_slice(worker, bucket))
      post(ask(group, *index, version), message::get{*index, version, group});
    else
      gather(worker, bucket, version, {}, {});
  }

  void gather(std::uint32_t worker, std::uint32_t bucket, std::uint64_t version, range segment,
              const payload& values) {
    const std::size_t count = layout().buckets[bucket].count;
    // A segment that is the whole bucket is only read, so it needs no copy.
    payload whole = values;
    if (segment.count < count) {
      whole = setup().pool->allocate<float>(count);
      std::copy_n(values.view<float>().data(), segment.count,
                  whole.writable<float>().data() + segment.first);
    }
    call(worker, collective_kind::allgather, bucket, version, std::move(whole));
  }

  void call(std::uint32_t worker, collective_kind kind, std::uint32_t bucket, std::uint64_t step,
            payload buffer) {
    const std::uint32_t group = setup().group_of(worker);
    const std::uint32_t calls = kind == collective_kind::allgather ? gather_calls : scatter_calls;
    message::collective_call made{{group, step, calls | bucket},
                                  {.kind = kind, .count = layout().buckets[bucket].count},
                                  std::move(buffer)};
    if (kind == collective_kind::reduce_scatter && format_of(bucket) == precision::bfloat16)
      made.signature.element = element_format::of<troupe::bfloat16>();
    const auto& contributors = layout().buckets[bucket].contributors;
    if (contributors.size() < setup().cluster().all_workers()) {
      for (const std::uint32_t rank : contributors)
        made.group.push_back(setup().worker_of(group, rank));
    }
    post(collective_at{worker}, std::move(made));
  }

  /// By group and slice, the step at which it was asked for.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> asked_;
  /// By group and bucket, of the step in hand. No Worker pushes a bucket again until every segment
  /// of it is applied.
  std::vector<std::map<std::uint32_t, bool>> weightless_;
};

}  // namespace

std::shared_ptr<stub> make_ring_stub(training_setup setup, executor& compute_thread) {
  return std::make_shared<ring_stub>(std::move(setup), compute_thread);
}

}  // namespace troupe::internal
