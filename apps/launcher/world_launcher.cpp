#include "apps/launcher/world_launcher.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/rank_policy.hpp"
#include "apps/launcher/rank_supervisor.hpp"
#include "learning/base/file_io.hpp"
#include "library/ranks/tracker_host.hpp"
#include "library/ranks/world_folder.hpp"

namespace troupe::internal {
namespace {

class temporary_folder {
 public:
  temporary_folder() {
    const std::filesystem::path parent = folder_for_temporaries("/tmp");
    std::string name = std::filesystem::absolute(parent / "troupe-launch-XXXXXX");
    if (::mkdtemp(name.data()) == nullptr)
      throw failure("cannot make a folder for checkpoints in {}: {}; give --out, or set TMPDIR",
                    parent.string(), std::strerror(errno));
    path_ = name;
  }
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;

  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

world_events posting_to(const event_pipe& pipe) {
  using kind = tracker_event::kind;
  world_events events;
  events.joined = [&pipe] { pipe.post({kind::joined}); };
  events.began = [&pipe] { pipe.post({kind::began}); };
  events.lost = [&pipe](std::uint32_t rank) { pipe.post({kind::lost, rank}); };
  events.left = [&pipe](std::uint32_t rank) { pipe.post({kind::left, rank}); };
  events.ended = [&pipe](ending how, const std::string& cause) {
    const error_kind blame = how == ending::refused ? error_kind::bad_input : error_kind::failure;
    pipe.post({how == ending::finished ? kind::finished : kind::failed,
               static_cast<std::uint32_t>(blame), cause});
  };
  return events;
}

class world_launcher {
 public:
  explicit world_launcher(world_launch plan)
      : plan_(std::move(plan)),
        socket_(open_world_port({"127.0.0.1", 0}, plan_.options)),
        secret_(plan_.options) {
    if (plan_.options.out.empty() && plan_.max_restarts > 0U)
      plan_.options.out = scratch_.emplace().path();
    if (!plan_.options.out.empty())
      lock_ = lock_world_folder(plan_.options.out, *plan_.options.size, plan_.fresh);
  }

  supervision_result run() {
    std::vector<child_spec> specs{{"the Tracker", [this](std::uint32_t) { return run_tracker(); }}};
    for (int rank = 0; rank < *plan_.options.size; ++rank)
      specs.push_back({fmt::format("rank {}", rank),
                       [this, rank](std::uint32_t restarts) { return run_rank(rank, restarts); },
                       stop_job_signal});
    supervisor children(std::move(specs));
    rank_policy policy(children, from_tracker_, to_tracker_,
                       {plan_.max_restarts, plan_.options.failure_timeout, plan_.options.out});
    supervision_result result = children.run(policy);
    // Only a failure gives a cause. The lock then puts back what `--fresh` has set aside.
    if (lock_ && result.cause.empty())
      discard_replaced_run(plan_.options.out);
    return result;
  }

 private:
  /// It stays after the world has ended, to tell latecomers why, until the supervisor kills it.
  int run_tracker() {
    // If the supervisor dies instead, this process has to be awake to remove its files.
    block_signals({SIGHUP, SIGQUIT});
    ::prctl(PR_SET_PDEATHSIG, SIGCONT);
    {
      tracker_host host(plan_.options, std::move(socket_), *secret_, posting_to(from_tracker_));
      while (const auto event = to_tracker_.wait())
        host.fail(event->cause);
      // A stuck disk or a full pipe must not keep it alive.
      ::alarm(2);
    }
    secret_.reset();
    scratch_.reset();
    return 1;
  }

  int run_rank(int rank, std::uint32_t restarts) const {
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string>>{
             {"DMLC_TRACKER_URI", socket_.bound().host},
             {"DMLC_TRACKER_PORT", std::to_string(socket_.bound().port)},
             {"DMLC_TASK_ID", std::to_string(rank)},
             {"DMLC_ROLE", "worker"},
             {"DMLC_NUM_ATTEMPT", std::to_string(restarts)},
             {"TROUPE_RANK", std::to_string(rank)},
             {"TROUPE_WORLD_SIZE", std::to_string(*plan_.options.size)}})
      ::setenv(name, value.c_str(), 1);
    if (rank != 0)
      ::dup2(file_descriptor(::open("/dev/null", O_RDONLY)).number(), STDIN_FILENO);
    return supervise_rank(launcher_, plan_.program);
  }

  const pid_t launcher_ = ::getpid();
  world_launch plan_;
  listener socket_;
  std::optional<world_secret> secret_;
  std::optional<temporary_folder> scratch_;
  std::optional<run_lock> lock_;
  event_pipe from_tracker_;
  event_pipe to_tracker_;
};

}  // namespace

int launch_world(world_launch plan) {
  const supervision_result result = world_launcher(std::move(plan)).run();
  if (!result.cause.empty())
    write_log(log_level::error, result.cause);
  return result.status;
}

}  // namespace troupe::internal
