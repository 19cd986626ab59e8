#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <troupe/allocator.hpp>
#include <troupe/call.hpp>
#include <troupe/communicator_options.hpp>
#include <troupe/error.hpp>
#include <troupe/process_mesh.hpp>
#include <troupe/telemetry.hpp>
#include <utility>
#include <vector>

namespace troupe {
namespace internal {
struct rank_group;
}

/// A rank, or the Tracker, was killed, frozen or cut off. After this error, and no other,
/// `load_checkpoint` waits for it to come back, and the world goes on.
class rank_lost : public error {
 public:
  explicit rank_lost(const std::string& message) : error(error_kind::failure, message) {}
};

struct saved_state {
  /// How many checkpoints there have been. With 0, the other two are empty.
  std::uint64_t version = 0;
  std::string global;
  std::string local;
};

/// The elements [first, first + count).
struct segment {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One rank's connection with the others. All ranks make the same collective calls in the same
/// order, and get identical bits. A call that fails throws `troupe::error` on every rank, and so do
/// all later ones; one with a wrong argument throws on its own rank, and is not made.
///
/// Threads may use different communicators at once, or send and receive under different tags.
class communicator {
  using call = internal::erased_call;
  using name = call::name;
  template <class Element>
  using how = std::type_identity_t<reduction<Element>>;
  template <class Element>
  using input = std::type_identity_t<std::span<const Element>>;

 public:
  /// These return once all ranks have joined.
  explicit communicator(const communicator_options& options);
  static communicator from_environment(int argc = 0, const char* const* argv = nullptr);

  /// A whole world inside this process, for a thread each. It ignores where `options` puts a rank.
  static std::vector<communicator> in_process(int size, const communicator_options& options = {});

  communicator(communicator&&) noexcept = default;
  communicator& operator=(communicator&&) noexcept = default;

  /// The last of a world's communicators shuts it down, and throws nothing.
  ~communicator() = default;

  int rank() const;
  int size() const;

  /// How often the launcher has restarted this rank.
  int attempt() const;

  /// The ranks that differ from this one only along `axis`, numbered along it. The mesh's ids are
  /// ranks of this communicator. It sends nothing to other ranks. While one lives, another of the
  /// same ranks and axis needs another `tag`, since their calls could not be told apart.
  communicator along(const process_mesh& mesh, std::string_view axis, int tag = 0) const;

  template <class Element>
  troupe::allocator<Element> allocator() const {
    return troupe::allocator<Element>(heap());
  }

  /// Every rank gets the combination of all ranks' values.
  template <class Element, std::size_t Extent>
  void allreduce(std::span<Element, Extent> values, how<Element> by = reduce_op::sum,
                 collective_algorithm algorithm = collective_algorithm::by_size) {
    run(reducing<Element>(name::allreduce, values, std::move(by), 0, algorithm));
  }
  template <class Element, std::size_t Extent>
  request allreduce_async(std::span<Element, Extent> values, how<Element> by = reduce_op::sum,
                          collective_algorithm algorithm = collective_algorithm::by_size) {
    return start(reducing<Element>(name::allreduce, values, std::move(by), 0, algorithm));
  }

  /// Only `root` gets it. The other ranks' values are used as scratch space.
  template <class Element, std::size_t Extent>
  void reduce(std::span<Element, Extent> values, how<Element> by, int root) {
    run(reducing<Element>(name::reduce, values, std::move(by), root));
  }
  template <class Element, std::size_t Extent>
  request reduce_async(std::span<Element, Extent> values, how<Element> by, int root) {
    return start(reducing<Element>(name::reduce, values, std::move(by), root));
  }

  /// Each rank gets it in its own segment, which is returned. The rest is used as scratch space.
  template <class Element, std::size_t Extent>
  std::span<Element> reduce_scatter(std::span<Element, Extent> values,
                                    how<Element> by = reduce_op::sum) {
    run(reducing<Element>(name::reduce_scatter, values, std::move(by)));
    const segment own = segment_of(rank(), values.size());
    return values.subspan(own.first, own.count);
  }
  template <class Element, std::size_t Extent>
  request reduce_scatter_async(std::span<Element, Extent> values,
                               how<Element> by = reduce_op::sum) {
    return start(reducing<Element>(name::reduce_scatter, values, std::move(by)));
  }

  /// What `rank` owns of `count` elements: four ranks split 10 as 3, 3, 3, 1.
  segment segment_of(int rank, std::size_t count) const;

  template <class Element, std::size_t Extent>
  void broadcast(std::span<Element, Extent> values, int root) {
    run(with_rank(call::of<Element>(name::broadcast, values), root));
  }
  template <class Element, std::size_t Extent>
  request broadcast_async(std::span<Element, Extent> values, int root) {
    return start(with_rank(call::of<Element>(name::broadcast, values), root));
  }

  /// A string or vector takes the size that it has on the root.
  template <internal::resizable Container>
  void broadcast(Container& values, int root) {
    run(with_rank(call::into(name::broadcast, values), root));
  }
  template <internal::resizable Container>
  request broadcast_async(Container& values, int root) {
    return start(with_rank(call::into(name::broadcast, values), root));
  }

  /// Fills `all` with each rank's `own`, in rank order. `counts` gives their sizes, unless all are
  /// equal. `own` may be this rank's part of `all`.
  template <class Element, std::size_t Extent>
  void allgather(input<Element> own, std::span<Element, Extent> all,
                 std::vector<std::size_t> counts = {}) {
    run(gathering<Element>(own, all, std::move(counts)));
  }
  template <class Element, std::size_t Extent>
  request allgather_async(input<Element> own, std::span<Element, Extent> all,
                          std::vector<std::size_t> counts = {}) {
    return start(gathering<Element>(own, all, std::move(counts)));
  }

  /// A string or vector takes the size of all segments together, which need not be known or equal.
  template <internal::resizable Container>
  void allgather(input<typename Container::value_type> own, Container& all) {
    run(call::into(name::allgather, all, own));
  }
  template <internal::resizable Container>
  request allgather_async(input<typename Container::value_type> own, Container& all) {
    return start(call::into(name::allgather, all, own));
  }

  /// Both are `size()` equal blocks. Block j of rank i's `sent` becomes block i of rank j's
  /// `received`.
  template <class Element, std::size_t Extent>
  void all_to_all(input<Element> sent, std::span<Element, Extent> received) {
    run(call::of<Element>(name::all_to_all, received, sent));
  }
  template <class Element, std::size_t Extent>
  request all_to_all_async(input<Element> sent, std::span<Element, Extent> received) {
    return start(call::of<Element>(name::all_to_all, received, sent));
  }

  /// Sends and receives between two ranks match in order, under each tag. A small send returns at
  /// once while there is room for a copy; any other waits for its receive.
  template <class Element, std::size_t Extent>
  void send(std::span<Element, Extent> values, int to, int tag = 0) {
    run(with_rank(call::of<std::remove_const_t<Element>>(name::send, {}, values), to, tag));
  }
  template <class Element, std::size_t Extent>
  request send_async(std::span<Element, Extent> values, int to, int tag = 0) {
    return start(
        with_rank(call::of<std::remove_const_t<Element>>(name::send, {}, values), to, tag));
  }

  template <class Element, std::size_t Extent>
  void receive(std::span<Element, Extent> values, int from, int tag = 0) {
    run(with_rank(call::of<Element>(name::receive, values), from, tag));
  }
  template <class Element, std::size_t Extent>
  request receive_async(std::span<Element, Extent> values, int from, int tag = 0) {
    return start(with_rank(call::of<Element>(name::receive, values), from, tag));
  }

  void barrier() { run({}); }
  request barrier_async() { return start({}); }

  /// Returns once the line is on the standard output of the Tracker's process.
  void print(std::string_view line);

  /// A collective call of the whole world. It stores the next version, of rank 0's `global` and
  /// each rank's `local`, and returns its number.
  std::uint64_t checkpoint(std::string_view global, std::string_view local = {});

  /// The last version. Call it at the start, and after `rank_lost`.
  saved_state load_checkpoint();

  /// This rank's actors and links as they are now, so its counters include every call that has
  /// returned. They cover all communicators of the world, since the start or the last recovery.
  /// It sends nothing to other ranks, and another thread may call it while a call is stuck.
  telemetry_snapshot telemetry() const;

  /// Finishes the calls in flight, and leaves the world. A rank that hosts the Tracker waits for
  /// the others to leave too. Throws if the world failed and no call has said so yet.
  void shutdown();

 private:
  explicit communicator(std::shared_ptr<const internal::rank_group> group);

  template <class Element>
  static call reducing(name what, std::span<Element> values, reduction<Element> by, int root = 0,
                       collective_algorithm algorithm = collective_algorithm::by_size) {
    call made = with_rank(call::of(what, values), root);
    made.operation = by.operation_;
    made.reducer = std::move(by.reducer_);
    made.algorithm = algorithm;
    return made;
  }

  template <class Element>
  static call gathering(std::span<const Element> own, std::span<Element> all,
                        std::vector<std::size_t> counts) {
    call made = call::of(name::allgather, all, own);
    made.counts = std::move(counts);
    return made;
  }

  static call with_rank(call made, int rank, int tag = 0) {
    made.rank = rank;
    made.tag = tag;
    return made;
  }

  void run(call made);
  request start(call made);
  std::shared_ptr<internal::shared_heap> heap() const;
  const internal::rank_group& group() const;

  std::shared_ptr<const internal::rank_group> group_;
};

}  // namespace troupe
