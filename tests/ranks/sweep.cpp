#include "tests/ranks/sweep.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "tests/ranks/trials.hpp"

namespace ranks {
namespace {

using troupe::collective_algorithm;
using troupe::reduce_op;
using word = std::uint32_t;
using words = std::vector<word>;

words words_of(std::uint64_t seed, int rank, std::size_t count, std::size_t first = 0) {
  words values(count);
  for (std::size_t index = 0; index < count; ++index)
    values[index] = static_cast<word>(pattern(seed, rank, first + index));
  return values;
}

words sum_of(std::uint64_t seed, int size, std::size_t count, std::size_t first = 0) {
  words sums(count);
  for (int rank = 0; rank < size; ++rank) {
    for (std::size_t index = 0; index < count; ++index)
      sums[index] += static_cast<word>(pattern(seed, rank, first + index));
  }
  return sums;
}

void append(words& all, const words& more) {
  all.insert(all.end(), more.begin(), more.end());
}

/// One trial of each call.
class calls : public trials {
 public:
  using trials::trials;

  void allreduce(std::size_t count, collective_algorithm algorithm) {
    const auto seed = start("allreduce", count, "by algorithm", static_cast<int>(algorithm));
    const auto values = buffer(words_of(seed, rank_, count));
    TRIAL_CALL(*this, allreduce, values, reduce_op::sum, algorithm);
    expect(values, sum_of(seed, size_, count));
  }

  void reduce(std::size_t count, int root) {
    const auto seed = start("reduce", count, "to", root);
    const auto values = buffer(words_of(seed, rank_, count));
    TRIAL_CALL(*this, reduce, values, reduce_op::sum, root);
    if (rank_ == root)
      expect(values, sum_of(seed, size_, count));
  }

  void reduce_scatter(std::size_t count) {
    const auto seed = start("reduce_scatter", count, "among", size_);
    const auto values = buffer(words_of(seed, rank_, count));
    const std::size_t share = (count + size_ - 1) / size_;
    const std::size_t first = std::min(share * rank_, count);
    const auto own = values.subspan(first, std::min(share, count - first));
    const troupe::segment told = world().segment_of(rank_, count);
    require(told.first == first && told.count == own.size(), "segment_of");
    if (asynchronous()) {
      track(world().reduce_scatter_async(values));
    } else {
      const auto returned = world().reduce_scatter(values);
      require(returned.data() == own.data() && returned.size() == own.size(), "the own segment");
    }
    expect(own, sum_of(seed, size_, own.size(), first));
  }

  void broadcast(std::size_t count, int root) {
    const auto seed = start("broadcast", count, "from", root);
    const auto values = buffer(words_of(seed, rank_, count));
    TRIAL_CALL(*this, broadcast, values, root);
    expect(values, words_of(seed, root, count));
  }

  /// The other ranks begin with strings that are empty, shorter and longer.
  void broadcast_string(std::size_t count, int root) {
    const auto seed = start("broadcast of a string", count, "from", root);
    const std::string sent = bytes_of(words_of(seed, root, count)) + std::string(count % 3, 'x');
    const auto text = std::make_shared<std::string>(
        rank_ == root ? sent : std::string(rank_ % 3 * 3 * count, '?'));
    expect([text, sent] { return *text == sent; });
    TRIAL_CALL(*this, broadcast, *text, root);
  }

  enum class segments { equal, given, unknown };

  void allgather(std::size_t count, segments kind) {
    const auto seed = start("allgather", count, "with segments", static_cast<int>(kind));
    std::vector<std::size_t> counts;
    words expected;
    std::size_t first = 0;
    for (int rank = 0; rank < size_; ++rank) {
      counts.push_back(kind == segments::equal ? count : (seed + rank) % 3 * count / 2);
      first = rank == rank_ ? expected.size() : first;
      append(expected, words_of(seed, rank, counts.back()));
    }
    auto own = buffer(words_of(seed, rank_, counts[rank_]));
    if (kind == segments::unknown) {
      const auto all = std::make_shared<words>(rank_ % 3 * count);
      expect([all, expected] { return *all == expected; });
      TRIAL_CALL(*this, allgather, own, *all);
      return;
    }
    const auto all = buffer(words(expected.size()));
    if ((count + rank_) % 2 == 0) {
      std::copy(own.begin(), own.end(), all.subspan(first).begin());
      own = all.subspan(first, own.size());
    }
    TRIAL_CALL(*this, allgather, own, all, kind == segments::equal ? decltype(counts){} : counts);
    expect(own, words_of(seed, rank_, own.size()));
    expect(all, expected);
  }

  void all_to_all(std::size_t count) {
    const auto seed = start("all_to_all", count, "among", size_);
    words expected;
    for (int rank = 0; rank < size_; ++rank)
      append(expected, words_of(seed, rank, count, rank_ * count));
    const words blocks = words_of(seed, rank_, expected.size());
    const auto sent = buffer(blocks);
    const auto received = buffer(words(expected.size()));
    TRIAL_CALL(*this, all_to_all, sent, received);
    expect(sent, blocks);
    expect(received, expected);
  }

  /// Every rank sends to the one that is `distance` further round, which may be itself.
  void pass_on(std::size_t count, int distance) {
    const auto seed = start("send", count, "over a distance of", distance);
    const int from = (rank_ + size_ - distance) % size_;
    const auto sent = buffer(words_of(seed, rank_, count));
    const auto received = buffer(words(count));
    // A ring of blocking calls would wait for ever, so one side is always in flight.
    if (count % 2 == 0) {
      track(world().receive_async(received, from));
      TRIAL_CALL(*this, send, sent, (rank_ + distance) % size_);
    } else {
      track(world().send_async(sent, (rank_ + distance) % size_));
      TRIAL_CALL(*this, receive, received, from);
    }
    expect(received, words_of(seed, from, count));
  }

  /// Two sends under each tag, received with the tags in the opposite order.
  void tags(std::size_t count) {
    const auto seed = start("tagged sends", count, "among", size_);
    const int from = (rank_ + size_ - 1) % size_;
    for (int part = 0; part < 6; ++part)
      track(world().send_async(buffer(words_of(seed, rank_, count + part, part)),
                               (rank_ + 1) % size_, part / 2 * 1000));
    for (const int part : {4, 5, 2, 3, 0, 1}) {
      const auto received = buffer(words(count + part));
      TRIAL_CALL(*this, receive, received, from, part / 2 * 1000);
      expect(received, words_of(seed, from, count + part, part));
    }
  }

  void rooted(std::size_t count, int root) {
    reduce(count, root);
    broadcast(count, root);
    broadcast_string(count, root);
  }

  /// `block` is the length of a rank's part, in the calls that take one from every rank.
  void each(std::size_t count, std::size_t block) {
    for (const auto algorithm :
         {collective_algorithm::by_size, collective_algorithm::ring, collective_algorithm::tree})
      allreduce(count, algorithm);
    rooted(count, static_cast<int>(count % size_));
    reduce_scatter(count);
    for (const auto kind : {segments::equal, segments::given, segments::unknown})
      allgather(block, kind);
    all_to_all(block);
    pass_on(count, static_cast<int>(count / 2 % std::max(1, size_ - 1) + 1) % size_);
    begin("barrier");
    asynchronous() ? track(world().barrier_async()) : world().barrier();
  }

 private:
  std::uint64_t start(const std::string& call, std::size_t count, const char* detail, int value) {
    return begin(call + " of " + std::to_string(count) + " " + detail + " " +
                 std::to_string(value));
  }

  int rank_ = world().rank();
  int size_ = world().size();
};

/// Groups along both axes of a mesh whose ids run backwards, with calls in flight on all at once.
void sweep_mesh(troupe::communicator& world) {
  const int size = world.size();
  const int columns = size % 3 == 0 ? 3 : 2 - size % 2;
  std::vector<int> ids(size);
  std::iota(ids.rbegin(), ids.rend(), 0);
  const troupe::process_mesh mesh(
      {static_cast<std::size_t>(size / columns), static_cast<std::size_t>(columns)}, ids,
      {"down", "across"});
  const int place = size - 1 - world.rank();
  auto down = world.along(mesh, "down");
  auto across = world.along(mesh, "across");
  require(down.rank() == place / columns && down.size() == size / columns &&
              across.rank() == place % columns && across.size() == columns,
          "the ranks along a mesh");
  std::vector<int> column;
  down.allgather(std::vector{world.rank()}, column);
  require(static_cast<int>(column.size()) == down.size(), "the size of a column");
  for (int row = 0; row < down.size(); ++row)
    require(column[row] == ids[row * columns + place % columns], "the members of a column");
  calls on_world(world, true);
  calls on_column(down, true);
  calls on_row(across, true);
  for (calls* group : {&on_world, &on_column, &on_row})
    group->each(50, 20);
  for (calls* group : {&on_row, &on_world, &on_column})
    group->finish();
}

}  // namespace

void sweep_lengths(troupe::communicator& world, const troupe::communicator_options& options) {
  constexpr std::size_t largest_copied_send = 64 << 10;
  const std::size_t size = world.size();
  const std::size_t largest_on_the_tree = std::min<std::size_t>(size * size * 16, 1024) << 10U;
  // A neighbour gets an eighth of the bytes in flight as its window, which holds at least 2 chunks.
  const std::size_t in_flight = options.bytes_in_flight / sizeof(word);
  const std::size_t window = in_flight / 8;
  const std::size_t chunk =
      std::max<std::size_t>(1, std::min(options.chunk_bytes / sizeof(word), window / 2));
  const bool is_scaled_down = in_flight < 4096;
  const std::size_t longest_block = (is_scaled_down ? window : chunk) + 1;
  std::set<std::size_t> lengths{0, 1, size - 1};
  const auto add_around = [&](std::size_t boundary) {
    lengths.insert({std::max<std::size_t>(boundary, 1) - 1, boundary, boundary + 1});
  };
  add_around(chunk);
  add_around(chunk * size);
  add_around(options.ring_above_count.value_or(largest_on_the_tree / sizeof(word)));
  add_around(is_scaled_down ? window : largest_copied_send / sizeof(word));
  if (is_scaled_down) {
    add_around(window * size);
    lengths.insert((2 * window + 3) * size);
  }
  for (const bool asynchronous : {false, true}) {
    calls run(world, asynchronous);
    for (const std::size_t count : lengths) {
      // Long buffers take long, so the two forms share their lengths out.
      if (count <= 1 || ((count + size) % 2 == 1) == asynchronous)
        run.each(count, count <= longest_block ? count : count / size);
    }
    run.allreduce(in_flight + 5,
                  asynchronous ? collective_algorithm::tree : collective_algorithm::ring);
    run.finish();
  }
}

void sweep_briefly(troupe::communicator& world, std::size_t count) {
  calls run(world, false);
  run.each(count, 2);
  run.finish();
}

void sweep(troupe::communicator& world, const troupe::communicator_options& options) {
  sweep_lengths(world, options);
  sweep_types(world);
  for (const bool asynchronous : {false, true}) {
    calls run(world, asynchronous);
    for (int root = 0; root < world.size(); ++root) {
      run.rooted(asynchronous ? 3 : 100, root);
      run.pass_on(asynchronous ? 100 : 3, root);
    }
    run.tags(0);
    run.tags(100);
    run.finish();
  }
  sweep_mesh(world);
}

}  // namespace ranks
