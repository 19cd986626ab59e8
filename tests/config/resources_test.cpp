#include "config/resources.hpp"

#include <cerrno>
#include <cstring>
#include <system_error>

#include "config/shortage.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// A folder that stands for /proc/self, and for the hierarchies that its mountinfo names.
class cgroup_files : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& content) {
    std::filesystem::create_directories((folder / name).parent_path());
    folder.write(name, content + "\n");
  }

  std::string mount(std::string_view root, std::string_view place, std::string_view type) const {
    return fmt::format("40 36 0:36 {} {}/{} rw,relatime shared:9 - {}\n", root,
                       folder.path().string(), place, type);
  }

  void use_version_2() {
    put("mountinfo", mount("/", "", "ext4 /dev/vda rw") +
                         mount("/", "all\\040groups", "cgroup2 cgroup2 rw,nsdelegate"));
    put("cgroup", "0::/job:7/step/task");
  }

  cgroup group() const { return cgroup(folder.path()); }

  scratch_folder folder;
};

TEST_F(cgroup_files, version_2_gives_the_lowest_limit_of_the_ancestors) {
  use_version_2();
  put("all groups/job:7/cpu.max", "25000 50000");
  put("all groups/job:7/step/cpu.max", "max 100000");
  put("all groups/job:7/step/task/cpu.max", "400000 100000");
  put("all groups/job:7/memory.max", "max");
  put("all groups/job:7/memory.events", "oom 9\noom_kill 8");
  put("all groups/job:7/step/memory.max", "67108864");
  put("all groups/job:7/step/memory.events", "oom 4\noom_kill 3\noom_group_kill 0");
  put("all groups/job:7/step/task/pids.max", "40");
  EXPECT_EQ(usable_cores(group()).amount, 0.5);
  EXPECT_EQ(usable_memory(group()).description,
            fmt::format("64.0 MiB of memory ({})",
                        (folder / "all groups/job:7/step/memory.max").string()));
  EXPECT_EQ(group().processes().value().value, 40);
  EXPECT_EQ(group().out_of_memory_kills(), 3);
}

TEST_F(cgroup_files, version_1_in_a_container_whose_group_is_the_root_of_the_mount) {
  put("mountinfo", mount("/docker/a1", "set", "cgroup cgroup rw,cpuset") +
                       mount("/docker/a", "other", "cgroup cgroup rw,cpu,cpuacct") +
                       mount("/docker/a1", "cpu", "cgroup cgroup rw,cpu,cpuacct") +
                       mount("/docker/a1", "memory", "cgroup cgroup rw,memory") +
                       mount("/", "unified", "cgroup2 cgroup2 rw"));
  put("cgroup", "5:cpuset:/docker/a1\n4:cpu,cpuacct:/docker/a1\n3:memory:/docker/a1/in\n0::/");
  put("cpu/cpu.cfs_quota_us", "150000");
  put("cpu/cpu.cfs_period_us", "100000");
  put("cpu/cpu.stat", "nr_throttled 2\nthrottled_time 7000");
  put("memory/memory.limit_in_bytes", "1048576");
  put("memory/in/memory.limit_in_bytes", "9223372036854771712");
  put("memory/in/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2");
  EXPECT_EQ(group().cores().value().value, 1.5);
  EXPECT_EQ(group().throttled_time(), std::chrono::microseconds(7));
  EXPECT_EQ(usable_memory(group()).amount, 1048576);
  EXPECT_EQ(group().out_of_memory_kills(), 2);

  put("cpu/cpu.cfs_quota_us", "-1");
  put("memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_FALSE(group().cores() || group().memory_bytes() || group().processes());
}

TEST_F(cgroup_files, without_a_lower_limit_the_machine_counts) {
  EXPECT_THAT(usable_cores(group()).description, HasSubstr("affinity"));
  use_version_2();
  put("all groups/cpu.max", "9000000000 100000");
  put("all groups/memory.max", "900000000000000000");
  EXPECT_THAT(usable_cores(group()).description, HasSubstr("affinity"));
  EXPECT_THAT(usable_memory(group()).description, HasSubstr("the machine"));
}

TEST_F(cgroup_files, a_quota_is_tight_for_a_while_after_it_held_the_group_back_much) {
  use_version_2();
  put("all groups/job:7/cpu.max", "100000 100000");
  const auto throttle = [this](int total_ms) {
    put("all groups/job:7/cpu.stat",
        fmt::format("usage_usec 5\nthrottled_usec {}", total_ms * 1000));
  };
  const auto at = [](int second) { return quota_watch::time_point(std::chrono::seconds(second)); };
  throttle(5000);
  quota_watch watch(group(), at(100));
  throttle(5050);
  EXPECT_FALSE(watch.is_tight(at(101)));
  throttle(5250);
  EXPECT_TRUE(watch.is_tight(at(102)));
  EXPECT_TRUE(watch.is_tight(at(111)));
  EXPECT_FALSE(watch.is_tight(at(112)));
}

TEST(shortage, the_limit_replaces_advice_that_was_meant_for_another_cause) {
  const error named = explained(bad_input("a.csv: {}; check the path", std::strerror(EMFILE)));
  EXPECT_EQ(named.kind(), error_kind::failure);
  EXPECT_THAT(named.what(),
              testing::MatchesRegex("a.csv: out of open files, .* [0-9]+; raise ulimit -n"));
  // Another node's error passes through here too, and has that node's limit.
  EXPECT_FALSE(shortage_behind(named));
  EXPECT_THAT(explained(failure("{}", std::strerror(ENFILE))).what(), HasSubstr("fs.file-max"));
  EXPECT_THAT(explained(std::bad_alloc()).what(), StartsWith("out of memory"));
  EXPECT_THAT(explained(std::system_error(EAGAIN, std::generic_category(), "node 2")).what(),
              StartsWith("node 2: out of processes and threads"));
}

TEST(shortage, other_errors_stay_as_they_are) {
  for (const error& other : {bad_input("line 3: \"{}\" is no number", std::strerror(EMFILE)),
                             failure("cannot write: {}", std::strerror(EAGAIN))}) {
    EXPECT_STREQ(explained(other).what(), other.what());
    EXPECT_EQ(explained(other).kind(), other.kind());
  }
}

}  // namespace
}  // namespace troupe::internal
