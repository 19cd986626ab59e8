#include <deque>
#include <sstream>

#include "config/option_checks.hpp"
#include "config/setting_names.hpp"
#include "tests/config/support.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;

/// Reads `A=1 B=2 -- c=3` as two variables and an argument, with no other variable set.
communicator_options options_under(const std::string& command) {
  std::vector<std::string> inherited;
  for (char** entry = environ; *entry != nullptr; ++entry)
    inherited.emplace_back(*entry, std::string_view(*entry).find('='));
  std::deque<std::string> words;
  std::deque<scoped_variable> scope;
  for (const std::string& name : inherited)
    scope.emplace_back(name.c_str(), nullptr);
  std::vector<const char*> arguments;
  std::istringstream stream(command);
  for (std::string word; stream >> word;) {
    const auto equals = word.find('=');
    if (word == "--" || !arguments.empty())
      arguments.push_back(words.emplace_back(word).c_str());
    else
      scope.emplace_front(words.emplace_back(word, 0, equals).c_str(), &word[equals + 1]);
  }
  auto options =
      communicator_options::from_environment(static_cast<int>(arguments.size()), arguments.data());
  check_options(options);
  return options;
}

std::string place_under(const std::string& command) {
  const communicator_options options = options_under(command);
  const auto known = [](std::optional<int> value) { return value ? std::to_string(*value) : "?"; };
  std::string place = known(options.rank) + "/" + known(options.size);
  if (!options.tracker.empty())
    place += (options.rank_0_hosts_tracker ? " hosts " : " joins ") + options.tracker;
  if (!options.task_id.empty())
    place += fmt::format(" as {}#{}", options.task_id, options.attempt);
  return place + (options.several_hosts ? " apart" : "");
}

const std::string under_torchrun = "RANK=1 WORLD_SIZE=2 MASTER_ADDR=m MASTER_PORT=80 ";
const std::string under_hadoop =
    "DMLC_TRACKER_URI=t mapred_tip_id=m_7 mapred_map_tasks=9 mapred_task_id=a_m_7_2 ";

TEST(communicator_options, a_rank_finds_its_place) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "?/?"},
      {"DMLC_TRACKER_URI= DMLC_ROLE=worker -- data.csv k=3 --rabit_x=1", "?/?"},
      {"SLURM_PROCID=0", "?/?"},
      {"DMLC_TRACKER_URI=t", "?/? joins t:9000"},
      {"DMLC_TRACKER_URI=::1 DMLC_TRACKER_PORT=7 DMLC_TASK_ID=a DMLC_NUM_ATTEMPT=3",
       "?/? joins [::1]:7 as a#3"},
      {"rabit_tracker_uri=t:7 rabit_task_id=NULL rabit_world_size=-1", "?/? joins t:7"},
      {"DMLC_TRACKER_URI=t DMLC_TRACKER_PORT=x DMLC_TASK_ID=a rabit_world_size=2 -- "
       "rabit_tracker_uri=u rabit_tracker_port=8 rabit_task_id=b DMLC_TASK_ID=c "
       "rabit_world_size=3 rabit_num_trial=1",
       "?/3 joins u:8 as c#1"},
      {"DMLC_TRACKER_URI=NULL DMLC_TRACKER_PORT=7 rabit_world_size=4", "?/?"},
      {"TROUPE_TRACKER=t:1 -- rabit_tracker_uri=NULL", "?/?"},
      {"rabit_world_size=1", "?/1"},
      {"TROUPE_TRACKER=t:1", "?/? joins t:1"},
      {"TROUPE_TRACKER=t:1 DMLC_TRACKER_URI=u", "?/? joins u:9000"},
      {"DMLC_TRACKER_URI=u DMLC_TRACKER_PORT=7 -- troupe_tracker=t:1", "?/? joins t:1"},
      {"-- troupe_tracker=t:1 troupe_rank=1 troupe_world_size=2", "1/2 hosts t:1"},
      {"RANK=bad WORLD_SIZE=9 mapred_tip_id=m TROUPE_RANK=2 TROUPE_WORLD_SIZE=3 DMLC_TRACKER_URI=t",
       "2/3 joins t:9000"},
      {under_torchrun, "1/2 hosts m:81"},
      {under_torchrun + "LOCAL_WORLD_SIZE=1", "1/2 hosts m:81 apart"},
      {under_torchrun + "LOCAL_WORLD_SIZE=2", "1/2 hosts 127.0.0.1:81"},
      {under_torchrun + "LOCAL_WORLD_SIZE=2 TROUPE_HOST=h", "1/2 hosts m:81"},
      {under_torchrun + "LOCAL_WORLD_SIZE=2 TROUPE_TRACKER=t:1", "1/2 hosts t:1"},
      {under_torchrun + "DMLC_TRACKER_URI=t rabit_world_size=2", "1/2 joins t:9000"},
      {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1", "0/1"},
      {"JOB_COMPLETION_INDEX=2 WORLD_SIZE=3 TROUPE_TRACKER=t:1", "2/3 hosts t:1"},
      {"JOB_COMPLETION_INDEX=2 TROUPE_TRACKER=t:1 -- rabit_world_size=4", "2/4 hosts t:1"},
      {under_hadoop + "DMLC_TASK_ID=a DMLC_NUM_ATTEMPT=0", "?/9 joins t:9000 as m_7#2"},
      {under_hadoop + "-- rabit_task_id=a rabit_world_size=3", "?/3 joins t:9000 as a#2"},
      {"DMLC_TRACKER_URI=t mapreduce_task_id=m mapreduce_job_maps=2 -- rabit_hadoop_mode=1",
       "?/2 joins t:9000 as m#0"}};
  for (const auto& [command, place] : cases)
    EXPECT_EQ(place_under(command), place) << command;
}

TEST(communicator_options, arguments_override_variables_which_override_defaults) {
  const auto plain = options_under("TROUPE_TRACKER=t:1");
  EXPECT_EQ(plain.call_timeout, 1800s);
  EXPECT_FALSE(plain.connect_attempts || plain.ring_above_count || plain.insecure);
  EXPECT_TRUE(plain.shared_memory);
  EXPECT_EQ(options_under("DMLC_TRACKER_URI=t").connect_attempts, 5);

  const auto set = options_under(
      "DMLC_WORKER_CONNECT_RETRY=2 rabit_timeout_sec=7 rabit_reduce_buffer=1K TROUPE_TLS=/tls "
      "TROUPE_TRANSPORT=tcp TROUPE_START_TIMEOUT=1m TROUPE_FAILURE_TIMEOUT=5s TROUPE_HOST=H -- "
      "rabit_reduce_buffer=256MB rabit_tree_reduce_minsize=1 rabit_reduce_ring_mincount=0 "
      "troupe_insecure=1 troupe_out=run troupe_failure_timeout=1.5s rabit_timeout=false "
      "rabit_enable_tcp_no_delay=true rabit_debug=1 rabit_bootstrap_cache=1");
  EXPECT_EQ(set.connect_attempts, 2);
  EXPECT_EQ(set.call_timeout, 7s);
  EXPECT_EQ(set.start_timeout, 60s);
  EXPECT_EQ(set.failure_timeout, 1500ms);
  EXPECT_EQ(set.bytes_in_flight, 268'435'456U);
  EXPECT_EQ(set.chunk_bytes, 1U);
  EXPECT_EQ(set.ring_above_count, 0U);
  EXPECT_EQ(set.host, "h");
  EXPECT_EQ(set.tls, "/tls");
  EXPECT_EQ(set.out, std::filesystem::current_path() / "run");
  EXPECT_TRUE(set.insecure);
  EXPECT_FALSE(set.shared_memory);
}

TEST(communicator_options, each_of_rabits_settings_has_a_name_of_troupes_own) {
  const auto own = options_under(
      "TROUPE_CALL_TIMEOUT=1.5s TROUPE_CONNECT_ATTEMPTS=2 TROUPE_RING_ABOVE_COUNT=0 "
      "TROUPE_CHUNK_BYTES=1k rabit_reduce_buffer=1k -- troupe_bytes_in_flight=2k");
  EXPECT_EQ(own.call_timeout, 1500ms);
  EXPECT_EQ(own.connect_attempts, 2);
  EXPECT_EQ(own.ring_above_count, 0U);
  EXPECT_EQ(own.chunk_bytes, 1024U);
  EXPECT_EQ(own.bytes_in_flight, 2048U);
}

TEST(communicator_options, a_setting_is_named_as_the_user_gave_it) {
  const std::vector<std::pair<std::string, std::string>> names{
      {setting::call_timeout, "rabit_timeout_sec"},
      {setting::connect_attempts, "DMLC_WORKER_CONNECT_RETRY"},
      {setting::ring_above_count, "rabit_reduce_ring_mincount"},
      {setting::chunk_bytes, "rabit_tree_reduce_minsize"},
      {setting::bytes_in_flight, "rabit_reduce_buffer"},
      {setting::world_size, "rabit_world_size"}};
  for (const auto& [own, rabit] : names) {
    EXPECT_EQ(name_as_given(options_under("DMLC_TRACKER_URI=t").given_names, own), own);
    EXPECT_EQ(name_as_given(options_under(rabit + "=1").given_names, own), rabit);
  }
  EXPECT_THAT(error_from([] { options_under("TROUPE_WORLD_SIZE=2"); }),
              testing::AllOf(testing::HasSubstr("set TROUPE_TRACKER"),
                             testing::Not(testing::HasSubstr("DMLC"))));
}

TEST(communicator_options, malformed_or_half_settings_are_refused_by_name) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"-- rabit_reduce_bufer=1M", R"(did you mean "rabit_reduce_buffer"?)"},
      {"-- rabit_tracker_uri=", "rabit_tracker_uri: the argument has no value"},
      {"rabit_reduce_buffer=1Mxyz", "rabit_reduce_buffer: \"1Mxyz\""},
      {"-- rabit_tree_reduce_minsize=-1K", "rabit_tree_reduce_minsize: \"-1K\""},
      {"rabit_reduce_ring_mincount=-1", "rabit_reduce_ring_mincount: "},
      {"rabit_timeout=maybe", "rabit_timeout: "},
      {"rabit_enable_tcp_no_delay=2", "rabit_enable_tcp_no_delay: "},
      {"rabit_timeout_sec=0", "rabit_timeout_sec: "},
      {"TROUPE_CALL_TIMEOUT=7", "TROUPE_CALL_TIMEOUT: "},
      {"TROUPE_CALL_TIMEOUT=7s rabit_timeout_sec=8", "they are one setting"},
      {"rabit_world_size=0", "rabit_world_size: "},
      {"TROUPE_WORLD_SIZE=4097", "TROUPE_WORLD_SIZE: expected a whole number from 1 to 4096"},
      {"DMLC_ROLE=server", "DMLC_ROLE: "},
      {"DMLC_NUM_ATTEMPT=-1", "DMLC_NUM_ATTEMPT: "},
      {"DMLC_WORKER_CONNECT_RETRY=1x", "DMLC_WORKER_CONNECT_RETRY: "},
      {"DMLC_TRACKER_URI=t DMLC_TRACKER_PORT=65536", "DMLC_TRACKER_PORT: "},
      {"DMLC_TRACKER_URI=t:1 DMLC_TRACKER_PORT=2", "has the port 1, but DMLC_TRACKER_PORT is 2"},
      {"DMLC_TRACKER_URI=tcp://t", "DMLC_TRACKER_URI: "},
      {"DMLC_TRACKER_URI=t rabit_tracker_uri=u", R"("t", but rabit_tracker_uri is "u")"},
      {"TROUPE_TRACKER=t", "TROUPE_TRACKER: "},
      {"TROUPE_HOST=0.0.0.0", "TROUPE_HOST: "},
      {"TROUPE_TRANSPORT=udp", "TROUPE_TRANSPORT: "},
      {"-- troupe_start_timeout=0s", "troupe_start_timeout: "},
      {"TROUPE_FAILURE_TIMEOUT=10", "TROUPE_FAILURE_TIMEOUT: "},
      {"DMLC_TASK_ID=0", "DMLC_TASK_ID is set, but no tracker is"},
      {"-- rabit_world_size=2", "rabit_world_size is set, but no tracker is"},
      {"DMLC_TRACKER_PORT=7", "DMLC_TRACKER_PORT is set, but DMLC_TRACKER_URI is not"},
      {"WORLD_SIZE=2 TROUPE_TRACKER=t:1", "RANK is not"},
      {"RANK=0 WORLD_SIZE=2", "RANK makes this rank 0 of 2, but nothing gives the Tracker's"},
      {"RANK=0 WORLD_SIZE=2 DMLC_TRACKER_URI=NULL", "set TROUPE_TRACKER"},
      {"JOB_COMPLETION_INDEX=0 TROUPE_TRACKER=t:1", "set TROUPE_WORLD_SIZE"},
      {"JOB_COMPLETION_INDEX=5000", "JOB_COMPLETION_INDEX is 5000"},
      {"JOB_COMPLETION_INDEX=0 RANK=0 WORLD_SIZE=1", "set TROUPE_WORLD_SIZE"},
      {"TROUPE_RANK=0", "TROUPE_RANK gives a rank, but"},
      {"TROUPE_RANK=2 TROUPE_WORLD_SIZE=2", "TROUPE_RANK is 2, but must be below TROUPE_WORLD"},
      {under_torchrun + "-- rabit_world_size=3", "rabit_world_size is 3, but WORLD_SIZE is 2"},
      {under_hadoop + "TROUPE_WORLD_SIZE=3", "mapred_map_tasks is 9, but TROUPE_WORLD_SIZE is 3"},
      {"mapred_task_id=7", "mapred_task_id: "},
      {"rabit_hadoop_mode=1", "neither mapred_tip_id nor mapreduce_task_id"},
      {"rabit_hadoop_mode=1 mapred_tip_id=m", "neither mapred_map_tasks nor mapreduce_job_maps"}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { options_under(each.first); }), testing::HasSubstr(each.second))
        << each.first;
}

TEST(communicator_options, impossible_fields_are_refused_by_name) {
  check_options({.tracker = "t:1", .rank = 4095, .size = 4096, .chunk_bytes = 1});
  const std::vector<std::pair<communicator_options, std::string>> cases{
      {{.size = 0}, "size: 0"},
      {{.tracker = "t:1", .size = 4097}, "size: 4097"},
      {{.rank = -1}, "rank: -1"},
      {{.tracker = "t:1", .rank = 2, .size = 2}, "rank: 2"},
      {{.size = 2}, "tracker is empty, but size is 2"},
      {{.rank = 1}, "tracker is empty, but rank is 1"},
      {{.tracker = "t:1", .rank_0_hosts_tracker = true, .size = 2},
       "rank_0_hosts_tracker needs rank"},
      {{.tracker = "t:1", .rank_0_hosts_tracker = true, .rank = 0},
       "rank_0_hosts_tracker needs size"},
      {{.tracker = "t"}, "tracker: "},
      {{.tracker = "t t:1"}, "tracker: "},
      {{.task_id = "a\n"}, "task_id: "},
      {{.attempt = -1}, "attempt: "},
      {{.host = "h:1"}, "host: "},
      {{.connect_attempts = 0}, "connect_attempts: "},
      {{.start_timeout = 0s}, "start_timeout: "},
      {{.call_timeout = -1s}, "call_timeout: "},
      {{.failure_timeout = 0s}, "failure_timeout: "},
      {{.chunk_bytes = 0}, "chunk_bytes: "},
      {{.bytes_in_flight = 0}, "bytes_in_flight: "}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { check_options(each.first); }),
                testing::StartsWith("communicator_options." + each.second));
}

}  // namespace
}  // namespace troupe::internal
