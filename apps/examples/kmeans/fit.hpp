#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <troupe/troupe.hpp>

namespace kmeans {

constexpr std::size_t cluster_count = 4;
constexpr int points_a_batch = 2000;

struct point {
  double x = 0;
  double y = 0;
};

/// The sum of the points that a cluster has been given.
struct cluster {
  point sum;
  double count = 0;

  point centre() const { return {sum.x / count, sum.y / count}; }
};

using clusters = std::array<cluster, cluster_count>;

inline void merge(cluster& into, const cluster& from) {
  into = {{into.sum.x + from.sum.x, into.sum.y + from.sum.y}, into.count + from.count};
}

/// Points round the corners of a square. They depend on nothing but the arguments, so an iteration
/// that is repeated after a failure sees the same ones.
inline std::vector<point> make_batch(int rank, std::uint64_t iteration) {
  std::seed_seq seed{static_cast<std::uint64_t>(rank), iteration};
  std::mt19937 random(seed);
  std::normal_distribution<double> noise;
  const auto coordinate = [&] { return noise(random) + (random() % 2 == 0 ? -5 : 5); };
  std::vector<point> batch(points_a_batch);
  for (point& each : batch)
    each = {coordinate(), coordinate()};
  return batch;
}

inline std::size_t nearest(const clusters& all, point to) {
  const auto found = std::ranges::min_element(all, {}, [to](const cluster& each) {
    return std::hypot(each.centre().x - to.x, each.centre().y - to.y);
  });
  return static_cast<std::size_t>(found - all.begin());
}

/// Mini-batch k-means, from the last checkpoint on. A checkpoint's version counts the iterations.
inline clusters fit(troupe::communicator& world, std::uint64_t iterations) {
  clusters all{{{{1, 2}, 1}, {{-2, 1}, 1}, {{-1, -2}, 1}, {{2, -1}, 1}}};
  const troupe::saved_state saved = world.load_checkpoint();
  saved.global.copy(reinterpret_cast<char*>(all.data()), sizeof(all));

  for (std::uint64_t done = saved.version; done < iterations;) {
    clusters gained{};
    for (const point each : make_batch(world.rank(), done))
      merge(gained[nearest(all, each)], {each, 1});
    world.allreduce(std::span{gained}, merge);
    for (std::size_t index = 0; index < cluster_count; ++index)
      merge(all[index], gained[index]);

    done = world.checkpoint({reinterpret_cast<const char*>(all.data()), sizeof(all)});
    if (world.rank() == 0)
      world.print("iteration " + std::to_string(done));
  }
  return all;
}

}  // namespace kmeans
