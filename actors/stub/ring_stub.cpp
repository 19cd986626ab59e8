#include <algorithm>
#include <set>

#include "actors/stub/stub.hpp"

namespace troupe::internal {
namespace {

/// Keeps the Stub's calls apart from those that Workers make on the same Collective.
constexpr std::uint32_t scatter_calls = 1U << 31U;
constexpr std::uint32_t gather_calls = scatter_calls | (1U << 30U);

class ring_stub final : public stub {
 public:
  ring_stub(training_setup setup, executor& lane) : stub(std::move(setup), lane) {}

  void on(actor_address from, message::push push) override {
    weightless_ = push.weightless;
    call(from.index, collective_kind::reduce_scatter, push.bucket, push.step,
         std::move(push.gradient));
  }

  void on(actor_address from, message::collective_result result) override {
    const std::uint32_t rank = from.index;
    const std::uint32_t bucket = result.id.operation & ~gather_calls;
    const std::uint64_t step = result.id.step;
    if ((result.id.operation & gather_calls) == gather_calls) {
      provide(rank, {bucket, step, std::move(result.buffer)});
    } else if (const auto index = own_slice(rank, bucket)) {
      const slice& part = layout().slices[*index];
      asked_.insert({step, part.server, *index});
      post(server_at{part.server}, message::update{*index,
                                                   step,
                                                   {0, layout().settings.workers},
                                                   result.buffer.part<float>(part.elements),
                                                   weightless_});
    } else {
      gather(rank, bucket, step + 1, {}, {});
    }
  }

  void on(actor_address from, message::slice_values reply) override {
    const slice& part = layout().slices.at(reply.slice);
    std::erase_if(asked_, [&](const request& asked) {
      return asked.server == from.index && asked.slice == reply.slice;
    });
    const auto rank =
        static_cast<std::uint32_t>(reply.slice - layout().buckets[part.bucket].slices.first);
    gather(rank, part.bucket, reply.version, part.elements, reply.values);
  }

 private:
  std::optional<awaited> awaited_values() const override {
    if (asked_.empty())
      return std::nullopt;
    return awaited{fmt::format("step {}", asked_.begin()->step),
                   "values",
                   {server_at{asked_.begin()->server}}};
  }

  struct request {
    std::uint64_t step = 0;
    std::uint32_t server = 0;
    std::uint32_t slice = 0;

    auto operator<=>(const request&) const = default;
  };

  /// None if the bucket is too small to give every rank a segment.
  std::optional<std::uint32_t> own_slice(std::uint32_t rank, std::uint32_t bucket) const {
    const range slices = layout().buckets[bucket].slices;
    return rank < slices.count ? std::optional{static_cast<std::uint32_t>(slices.first + rank)}
                               : std::nullopt;
  }

  void get_first_values(std::uint32_t rank, std::uint32_t bucket) override {
    const std::uint64_t version = setup().start.step;
    if (const auto index = own_slice(rank, bucket)) {
      asked_.insert({version, layout().slices[*index].server, *index});
      post(server_at{layout().slices[*index].server}, message::get{*index, version});
    } else {
      gather(rank, bucket, version, {}, {});
    }
  }

  void gather(std::uint32_t rank, std::uint32_t bucket, std::uint64_t version, range segment,
              const payload& values) {
    const std::size_t count = layout().buckets[bucket].count;
    // A segment that is the whole bucket is only read, so it needs no copy.
    payload whole = values;
    if (segment.count < count) {
      whole = setup().pool->allocate<float>(count);
      std::copy_n(values.view<float>().data(), segment.count,
                  whole.writable<float>().data() + segment.first);
    }
    call(rank, collective_kind::allgather, bucket, version, std::move(whole));
  }

  void call(std::uint32_t rank, collective_kind kind, std::uint32_t bucket, std::uint64_t step,
            payload buffer) {
    const std::uint32_t calls = kind == collective_kind::allgather ? gather_calls : scatter_calls;
    post(collective_at{rank},
         message::collective_call{{0, step, calls | bucket},
                                  {.kind = kind, .count = layout().buckets[bucket].count},
                                  std::move(buffer)});
  }

  std::set<request> asked_;
  /// Of the step in hand. No Worker pushes for the next until every segment of this one is applied.
  bool weightless_ = false;
};

}  // namespace

std::shared_ptr<stub> make_ring_stub(training_setup setup, executor& lane) {
  return std::make_shared<ring_stub>(std::move(setup), lane);
}

}  // namespace troupe::internal
