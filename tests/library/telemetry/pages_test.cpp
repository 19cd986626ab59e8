#include "library/telemetry/pages.hpp"

#include <gmock/gmock.h>

#include "library/telemetry/metrics_text.hpp"
#include "library/telemetry/status_json.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(served_telemetry, any_name_is_one_label_and_no_series_comes_twice) {
  node_report report;
  report.actors.push_back({.address = server_at{1},
                           .figures = {{measure::held_rows, "a\"\\\n", 1},
                                       {measure::held_rows, "\xFF", 2},
                                       {measure::held_rows, "\\xff", 9'007'199'254'740'000},
                                       {measure::queued_frames, "", 5}}});
  const std::string text =
      metrics_text({.node_names = {"é"},
                    .nodes = {{0, node_state::live, std::make_shared<node_report>(report)}}});
  EXPECT_THAT(text, testing::EndsWith(R"(# TYPE troupe_actor_table_rows gauge
troupe_actor_table_rows{node="é",role="server",rank="1",table="\\xff"} 9007199254740002
troupe_actor_table_rows{node="é",role="server",rank="1",table="a\"\\\n"} 1
)"));
}

TEST(served_telemetry, a_metric_of_any_name_is_served) {
  telemetry_cache cache({.nodes = {{"first"}}}, 0);
  cache.change_job([](job_view& job) { job.metrics["test"] = {7, {{"brier", 0.25}}}; });
  EXPECT_THAT(metrics_text(cache.view()),
              HasSubstr(R"(troupe_job_metric{set="test",metric="brier"} 0.25)"));
  const std::string status = status_json(cache.view());
  EXPECT_THAT(status, HasSubstr(R"("metrics":{"test":{"brier":0.25}})"));
  EXPECT_THAT(status, HasSubstr(R"("curves":{"test":[{"step":7,"brier":0.25}]})"));
}

TEST(served_telemetry, a_node_is_unhealthy_while_its_own_report_is_stale) {
  telemetry_cache cache({.nodes = {{"first"}, {"second"}}}, 0);
  cache.store(1, {.process = 2});
  EXPECT_EQ(health_of(cache.view(), 1h, 1h).status, 200);
  EXPECT_EQ(health_of(cache.view(), 2h, 1h).status, 503);

  cache.store(0, {.process = 1, .links = {{.peer = 1}}});
  cluster_view view = cache.view();
  view.nodes.at(1).age = 2h;
  EXPECT_EQ(health_of(view, 2h, 1h).status, 200);
  std::swap(view.nodes.at(0).age, view.nodes.at(1).age);
  EXPECT_EQ(health_of(view, 0h, 1h).status, 503);
  EXPECT_THAT(health_of(view, 0h, 1h).body, HasSubstr("node first has not inspected"));
}

}  // namespace
}  // namespace troupe::internal
