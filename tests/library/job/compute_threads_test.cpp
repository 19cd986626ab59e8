#include "library/job/compute_threads.hpp"

#include <gtest/gtest.h>

#include "actors/tracker/placement.hpp"

namespace troupe::internal {
namespace {

/// Of the second of two nodes.
std::optional<std::size_t> threads_shared_in(const std::string& cluster, core_counts cores) {
  const cluster_spec read = read_cluster(section::parse(cluster, "cluster"));
  return shared_compute_threads(read, place_actors(read, {0, 1}), 1, cores);
}

TEST(compute_threads, nodes_of_one_machine_divide_its_cores) {
  const std::string eight = R"({"nodes": 2, "workers": 8})";
  EXPECT_EQ(threads_shared_in(eight, {2, 2}), 1U);
  EXPECT_EQ(threads_shared_in(eight, {4, 4}), 2U);
  EXPECT_EQ(threads_shared_in(eight, {8, 8}), std::nullopt);
  EXPECT_EQ(threads_shared_in(R"({"nodes": 2, "workers": 8, "threads_per_worker": 2})", {8, 8}),
            2U);
}

TEST(compute_threads, a_node_keeps_the_cores_that_may_be_its_own) {
  EXPECT_EQ(threads_shared_in(R"({"nodes": 2, "workers": 8})", {2, 64}), 2U);
  EXPECT_EQ(threads_shared_in(
                R"({"nodes": [{"host": "a.invalid", "port": 1}, {"host": "b.invalid"}],
                    "workers": 8})",
                {2, 2}),
            2U);
}

TEST(compute_threads, all_get_equally_many_workers_and_groups_share_none) {
  EXPECT_EQ(threads_shared_in(R"({"nodes": 2, "workers": 12})", {8, 8}), std::nullopt);
  EXPECT_EQ(threads_shared_in(R"({"nodes": 2, "workers": 12})", {5, 5}), 3U);
  EXPECT_EQ(threads_shared_in(R"({"nodes": 2, "workers": 2, "worker_groups": 4})", {2, 2}),
            std::nullopt);
}

}  // namespace
}  // namespace troupe::internal
