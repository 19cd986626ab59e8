#include "config/cluster.hpp"

#include "tests/config/support.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using cluster = clean_environment;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

cluster_spec read(std::string_view text) {
  return read_cluster(section::parse(text, "cluster", "/jobs"));
}

std::string refusal(std::string_view text) {
  return error_from([&] { read(text); });
}

std::vector<std::string> nodes_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto& node : read(text).nodes)
    lines.push_back(fmt::format("{} {}", node.name, to_string(node.where)));
  return lines;
}

TEST_F(cluster, a_resumed_run_keeps_what_the_user_does_not_set) {
  const auto earlier = arithmetic_settings(
      read(R"({"nodes": 2, "servers": 1, "threads_per_worker": 3, "wire_precision": "bfloat16"})"));
  const auto resumed = [&](std::string_view text) {
    cluster_spec spec = read(text);
    keep_arithmetic(spec, earlier);
    return fmt::format("{} {} {} {}", spec.workers, spec.threads_per_worker,
                       to_string(spec.exchange), to_string(spec.wire_precision));
  };
  EXPECT_EQ(resumed(R"({"nodes": 5})"), "2 3 servers bfloat16");
  EXPECT_EQ(resumed(R"({"threads_per_worker": 1, "exchange": "allreduce",
                        "wire_precision": "float32"})"),
            "2 1 allreduce float32");
  EXPECT_EQ(resumed(R"({"workers": 4})"), "4 3 allreduce bfloat16");
  EXPECT_EQ(resumed(R"({"nodes": 2, "worker_groups": 2})"), "1 3 servers bfloat16");
}

TEST_F(cluster, the_default_is_one_local_node) {
  EXPECT_THAT(nodes_of("{}"), ElementsAre("node0 127.0.0.1:0"));
  const auto spec = read("{}");
  EXPECT_EQ(spec.workers, 1);
  EXPECT_EQ(spec.servers, 1);
  EXPECT_EQ(to_string(spec.exchange), "allreduce");
  EXPECT_EQ(to_string(spec.transport), "auto");
  EXPECT_EQ(spec.failure_timeout, 10s);
  EXPECT_TRUE(spec.tls.empty());
  EXPECT_FALSE(spec.insecure);
}

TEST_F(cluster, every_setting_is_read) {
  const auto spec = read(R"({"threads_per_worker": 4, "transport": "tcp", "max_restarts": 0,
      "failure_timeout": "1s", "rejoin_timeout": "2s", "start_timeout": "3s",
      "step_timeout": "4s"})");
  EXPECT_EQ(spec.threads_per_worker, 4);
  EXPECT_EQ(spec.transport, transport_kind::tcp);
  EXPECT_EQ(spec.max_restarts, 0);
  EXPECT_EQ(spec.failure_timeout, 1s);
  EXPECT_EQ(spec.rejoin_timeout, 2s);
  EXPECT_EQ(spec.start_timeout, 3s);
  EXPECT_EQ(spec.step_timeout, 4s);
}

TEST_F(cluster, actors_follow_the_roles) {
  const auto spec = read(R"({"nodes": [{"roles": []}, {"roles": ["server"]}, {},
                                       {"roles": ["worker"]}]})");
  EXPECT_FALSE(spec.nodes[0].works || spec.nodes[0].serves);
  EXPECT_TRUE(spec.nodes[2].works && spec.nodes[2].serves);
  EXPECT_EQ(spec.workers, 2);
  EXPECT_EQ(spec.servers, 1);
  EXPECT_EQ(read(R"({"nodes": 2, "workers": 5})").servers, 5);
}

TEST_F(cluster, the_road_follows_the_counts_unless_chosen) {
  EXPECT_EQ(read(R"({"nodes": 3})").exchange, exchange_kind::allreduce);
  EXPECT_EQ(read(R"({"nodes": 3, "servers": 2})").exchange, exchange_kind::servers);
  EXPECT_EQ(read(R"({"servers": 2, "exchange": "allreduce"})").exchange, exchange_kind::allreduce);
}

TEST_F(cluster, listed_nodes_keep_their_addresses) {
  EXPECT_THAT(nodes_of(R"({"nodes": [{"name": "a", "port": 7}, {"host": "[::1]", "port": 7},
                                     {"host": "::1"}, {"host": "::1"}]})"),
              ElementsAre("a 127.0.0.1:7", "node1 [::1]:7", "node2 [::1]:0", "node3 [::1]:0"));
}

TEST_F(cluster, counted_nodes_follow_a_loopback_tracker) {
  EXPECT_THAT(nodes_of(R"({"nodes": 2, "tracker": "[::1]:7"})"),
              ElementsAre("node0 [::1]:7", "node1 [::1]:0"));
  EXPECT_THAT(nodes_of(R"({"nodes": 2, "tracker": "head.example:7"})"),
              ElementsAre("node0 head.example:7", "node1 127.0.0.1:0"));
}

TEST_F(cluster, the_list_beats_the_tracker_key_which_beats_the_environment) {
  tracker.set("127.0.0.3:3");
  EXPECT_THAT(nodes_of(R"({"nodes": [{}]})"), ElementsAre("node0 127.0.0.3:3"));
  EXPECT_THAT(nodes_of(R"({"nodes": [{}], "tracker": "127.0.0.2:2"})"),
              ElementsAre("node0 127.0.0.2:2"));
  EXPECT_THAT(nodes_of(R"({"nodes": [{"port": 1}], "tracker": "127.0.0.2:2"})"),
              ElementsAre("node0 127.0.0.1:1"));
}

TEST_F(cluster, security_comes_from_the_job_or_else_the_environment) {
  tls.set("keys");
  insecure.set("1");
  EXPECT_EQ(read("{}").tls, std::filesystem::current_path() / "keys");
  EXPECT_TRUE(read("{}").insecure);
  EXPECT_EQ(read(R"({"tls": "own"})").tls, "/jobs/own");
  EXPECT_FALSE(read(R"({"insecure": false})").insecure);
  insecure.set("False");
  EXPECT_FALSE(read("{}").insecure);
}

TEST_F(cluster, a_bad_variable_is_named) {
  insecure.set("maybe");
  EXPECT_THAT(refusal("{}"), StartsWith("TROUPE_INSECURE: "));
  tracker.set("localhost");
  EXPECT_THAT(refusal("{}"), StartsWith("TROUPE_TRACKER: \"localhost\" needs a port"));
}

TEST_F(cluster, impossible_values_are_refused_by_path) {
  for (const auto& [text, start] : std::vector<std::pair<const char*, const char*>>{
           {R"({"nodes": 0})", "cluster.nodes: expected"},
           {R"({"nodes": 1e9})", "cluster.nodes: expected"},
           {R"({"nodes": []})", "cluster.nodes: expected"},
           {R"({"nodes": ["a"]})", "cluster.nodes[0]: expected an object"},
           {R"({"nodes": [{"name": "auto"}]})", "cluster.nodes[0].name: "},
           {R"({"nodes": [{"name": "a\n"}]})", "cluster.nodes[0].name: "},
           {R"({"nodes": [{"name": "../a"}]})", "cluster.nodes[0].name: "},
           {R"({"nodes": [{"name": "a"}, {"name": "a"}]})", "cluster.nodes[1].name: "},
           {R"({"nodes": [{"host": "0.0.0.0"}]})", "cluster.nodes[0].host: "},
           {R"({"nodes": [{"host": "a:1"}]})", "cluster.nodes[0].host: "},
           {R"({"nodes": [{"port": 65536}]})", "cluster.nodes[0].port: "},
           {R"({"nodes": [{"role": []}]})", "cluster.nodes[0].role: unknown key"},
           {R"({"nodes": [{"roles": ["workers"]}]})", "cluster.nodes[0].roles: unknown role"},
           {R"({"nodes": [{"roles": ["server"]}]})", "cluster.nodes: no node has the role \"w"},
           {R"({"nodes": [{"roles": ["worker"]}]})", "cluster.nodes: no node has the role \"s"},
           {R"({"workers": 0})", "cluster.workers: "},
           {R"({"exchange": "ring"})", "cluster.exchange: unknown value"},
           {R"({"step_timeout": "0s"})", "cluster.step_timeout: expected a positive"},
           {R"({"step_timeout": 30})", "cluster.step_timeout: expected a duration with its unit"},
           {R"({"worker": 2})", "cluster.worker: unknown key; did you mean \"workers\"?"}})
    EXPECT_THAT(refusal(text), StartsWith(start));
}

TEST_F(cluster, no_two_nodes_share_an_address) {
  for (const auto* text :
       {R"({"nodes": [{"port": 7}, {"host": "localhost", "port": 7}]})",
        R"({"nodes": [{"host": "::1", "port": 7}, {"host": "[0::1]", "port": 7}]})",
        R"({"nodes": [{}, {"port": 7}], "tracker": "127.0.0.1:7"})"})
    EXPECT_THAT(refusal(text), HasSubstr(":7 is already the address of node node0"));
}

}  // namespace
}  // namespace troupe::internal
