#include "config/launcher.hpp"

#include <deque>
#include <map>

#include "tests/config/support.hpp"

namespace troupe::internal {
namespace {

using variables = std::map<std::string, const char*>;

/// With these of the launchers' variables, and no others.
std::optional<launcher_rank> rank_under(variables given) {
  std::deque<scoped_variable> scope;
  for (const char* name :
       {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT",
        "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
        "SLURM_PROCID", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES",
        "JOB_COMPLETION_INDEX", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"})
    scope.emplace_back(name, given[name]);
  return find_launcher();
}

std::string describe_rank(const variables& given) {
  const auto launched = rank_under(given);
  if (!launched)
    return "none";
  return fmt::format("{} {}/{}{}{}", launched->launcher, launched->rank, launched->size.value_or(0),
                     launched->on_one_host == true ? " local" : "",
                     launched->tracker ? " at " + to_string(*launched->tracker) : "");
}

TEST(launcher, the_innermost_one_counts) {
  variables given;
  const auto after = [&](variables more) {
    given.merge(more);
    return describe_rank(given);
  };
  EXPECT_EQ(after({}), "none");
  EXPECT_EQ(after({{"JOB_COMPLETION_INDEX", "7"}, {"WORLD_SIZE", "6"}}), "Kubernetes 7/0");
  EXPECT_EQ(after({{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}}), "MPI 2/3");
  EXPECT_EQ(after({{"SLURM_PROCID", "1"}, {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}}),
            "Slurm 1/2");
  EXPECT_EQ(after({{"SLURM_STEP_NUM_NODES", "1"}}), "Slurm 1/2 local");
  EXPECT_EQ(after({{"MPI_LOCALNRANKS", "3"}}), "MPI 2/3 local");
  EXPECT_EQ(after({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}}), "Open MPI 3/4");
  EXPECT_EQ(after({{"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}), "Open MPI 3/4 local");
  EXPECT_EQ(after({{"RANK", "5"}, {"LOCAL_WORLD_SIZE", "3"}}), "torchrun 5/6");
  EXPECT_EQ(after({{"MASTER_ADDR", "::1"}, {"MASTER_PORT", "29500"}}),
            "torchrun 5/6 at [::1]:29501");
}

TEST(launcher, a_batch_script_or_an_allocation_is_no_job_step) {
  EXPECT_EQ(describe_rank({{"SLURM_PROCID", "0"}}), "none");
  for (const char* step : {"4294967290", "4294967291", "-5", "-6"})
    EXPECT_EQ(describe_rank({{"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", step}}), "none") << step;
}

TEST(launcher, a_world_of_one_gives_way_to_a_larger) {
  const std::vector<std::pair<variables, const char*>> cases{
      {{}, "torchrun 0/1"},
      {{{"PMI_RANK", "0"}, {"PMI_SIZE", "1"}}, "torchrun 0/1"},
      {{{"OMPI_COMM_WORLD_RANK", "1"}, {"OMPI_COMM_WORLD_SIZE", "2"}, {"MASTER_ADDR", "a"}},
       "Open MPI 1/2"},
      {{{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}, {"MPI_LOCALNRANKS", "1"}}, "MPI 1/2"},
      {{{"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}}, "Slurm 0/2"},
      {{{"JOB_COMPLETION_INDEX", "0"}}, "Kubernetes 0/0"}};
  for (auto [given, launched] : cases) {
    given.insert({{"RANK", "0"}, {"WORLD_SIZE", "1"}});
    EXPECT_EQ(describe_rank(given), launched);
  }
}

TEST(launcher, half_or_malformed_settings_are_refused_by_name) {
  const auto with_rank = [](variables more) {
    more.insert({{"RANK", "0"}, {"WORLD_SIZE", "2"}});
    return more;
  };
  const std::vector<std::pair<variables, const char*>> cases{
      {{{"RANK", "0"}}, "RANK is set, but WORLD_SIZE is not"},
      {{{"RANK", ""}, {"WORLD_SIZE", "2"}}, "WORLD_SIZE is set, but RANK is not"},
      {{{"OMPI_COMM_WORLD_SIZE", "2"}}, "OMPI_COMM_WORLD_RANK is not"},
      {{{"PMI_RANK", "0"}}, "PMI_SIZE is not"},
      {{{"MPI_LOCALNRANKS", "2"}}, "without -pmi-port"},
      {{{"SLURM_STEP_ID", "batch"}}, "SLURM_STEP_ID: expected"},
      {{{"SLURM_STEP_ID", "3"}}, "SLURM_PROCID is not"},
      {{{"SLURM_STEP_ID", "3"}, {"SLURM_PROCID", "0"}}, "SLURM_STEP_NUM_TASKS is not"},
      {{{"JOB_COMPLETION_INDEX", "-1"}}, "JOB_COMPLETION_INDEX: expected"},
      {with_rank({{"RANK", "1x"}}), "RANK: expected"},
      {with_rank({{"RANK", "2"}}), "RANK is 2, but must be below WORLD_SIZE"},
      {with_rank({{"MASTER_ADDR", "a"}}), "MASTER_PORT is not"},
      {with_rank({{"MASTER_PORT", "1"}}), "MASTER_ADDR is not"},
      {with_rank({{"MASTER_ADDR", "a"}, {"MASTER_PORT", "65535"}}), "MASTER_PORT: 65535"},
      {with_rank({{"MASTER_ADDR", "a:1"}, {"MASTER_PORT", "1"}}), "without a port"}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { rank_under(each.first); }), testing::HasSubstr(each.second));
}

}  // namespace
}  // namespace troupe::internal
