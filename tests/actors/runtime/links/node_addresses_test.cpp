#include "actors/runtime/links/node_addresses.hpp"

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// No socket is opened here. The addresses beyond loopback are those reserved for documentation.

cluster_spec on_hosts(const char* first, const char* second) {
  return {.nodes = {{"head", {first, 7000}}, {"w1", {second, 7001}}}, .insecure = true};
}

std::string chosen(const cluster_spec& cluster, const address_overrides& overrides = {}) {
  const node_addresses where = choose_addresses(cluster, 1, overrides);
  return to_string(where.listen) + " as " + to_string(where.advertise);
}

TEST(node_addresses, are_the_jobs_unless_overridden) {
  const cluster_spec cluster = on_hosts("192.0.2.1", "192.0.2.2");
  const address other{"192.0.2.9"};
  EXPECT_EQ(chosen(cluster), "192.0.2.2:7001 as 192.0.2.2:7001");
  EXPECT_EQ(chosen(cluster, {.listen = other}), "192.0.2.9:7001 as 192.0.2.9:7001");
  EXPECT_EQ(chosen(cluster, {.advertise = other}), "192.0.2.9:7001 as 192.0.2.9:7001");
  EXPECT_EQ(chosen(cluster, {.listen = address{"0.0.0.0", 80}}), "0.0.0.0:80 as 192.0.2.2:80");
  EXPECT_EQ(chosen(cluster, {address{"::", 80}, address{"192.0.2.9", 8080}}),
            "[::]:80 as 192.0.2.9:8080");
}

TEST(node_addresses, beyond_loopback_need_tls_or_permission) {
  cluster_spec cluster = on_hosts("127.0.0.1", "::1");
  cluster.insecure = false;
  EXPECT_EQ(chosen(cluster), "[::1]:7001 as [::1]:7001");
  const address_overrides everywhere{.listen = address{"::"}};
  EXPECT_THAT(error_from([&] { chosen(cluster, everywhere); }),
              AllOf(HasSubstr("node w1"), HasSubstr("cluster.tls"), HasSubstr("cluster.insecure")));
  cluster.tls = "certificates";
  EXPECT_EQ(chosen(cluster, everywhere), "[::]:7001 as [::1]:7001");
}

TEST(node_addresses, must_be_of_use_to_the_other_hosts) {
  const cluster_spec cluster = on_hosts("192.0.2.1", "localhost");
  EXPECT_THAT(error_from([&] { chosen(cluster); }),
              AllOf(HasSubstr("loopback address localhost"), HasSubstr("node head on 192.0.2.1"),
                    HasSubstr("cluster.nodes[1].host")));
  EXPECT_THAT(error_from([&] { chosen(cluster, {.advertise = address{"0.0.0.0"}}); }),
              HasSubstr("no address that others can dial"));
  EXPECT_EQ(chosen(cluster, {.advertise = address{"192.0.2.2"}}),
            "192.0.2.2:7001 as 192.0.2.2:7001");
}

}  // namespace
}  // namespace troupe::internal
