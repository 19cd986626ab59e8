// A rank that misbehaves on cue, for the tests of launchers:
//
//   scripted_rank ON_LOSS [RANK:STEP:ACTION]...
//   scripted_rank ON_LOSS kmeans ITERATIONS
//
// After `rank_lost` it does ON_LOSS: `rejoin`, `abort`, or `exit` with status 9. Steps 0 to 4 each
// end in a checkpoint, step 5 comes after the last one, and step 6 after the shutdown. A cue counts
// only in a rank's first attempt, unless its action is `crash`.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <troupe/troupe.hpp>
#include <vector>

#include "apps/examples/kmeans/fit.hpp"

namespace {

constexpr std::uint64_t step_count = 5;

class scripted_rank {
 public:
  scripted_rank(troupe::communicator& world, std::vector<std::string> cues)
      : world_(world), rank_(world.rank()), attempt_(world.attempt()), cues_(std::move(cues)) {}

  int run() {
    if (!cues_.empty() && cues_.front() == "kmeans") {
      kmeans::fit(world_, std::stoull(cues_.at(1)));
      return 0;
    }
    troupe::saved_state state = world_.load_checkpoint();
    const std::uint64_t loaded = state.version;
    while (state.version < step_count) {
      if (const auto status = act(state.version))
        return *status;
      std::vector<int> ones(has_cue(state.version, "mismatch") ? 2 : 1, 1);
      world_.allreduce(std::span{ones});
      state.global += std::to_string(ones.front());
      state.local += static_cast<char>('a' + rank_);
      state.version = world_.checkpoint(state.global, state.local);
    }
    if (const auto status = act(step_count))
      return *status;
    world_.print("rank " + std::to_string(rank_) + " attempt " + std::to_string(attempt_) +
                 " loaded " + std::to_string(loaded) + " global " + state.global + " local " +
                 state.local);
    world_.shutdown();
    return act(step_count + 1).value_or(0);
  }

 private:
  bool has_cue(std::uint64_t step, const std::string& action) const {
    const std::string cue = std::to_string(rank_) + ":" + std::to_string(step) + ":" + action;
    return (attempt_ == 0 || action == "crash") && std::ranges::count(cues_, cue) > 0;
  }

  /// Returns the status with which to leave in good order, if that is the cue.
  std::optional<int> act(std::uint64_t step) const {
    if (has_cue(step, "kill") || has_cue(step, "crash"))
      std::raise(SIGKILL);
    if (has_cue(step, "freeze"))
      std::raise(SIGSTOP);
    if (has_cue(step, "await_signal"))
      await_signal();
    for (const int status : {0, 3}) {
      if (has_cue(step, "exit" + std::to_string(status)))
        std::_Exit(status);
      if (has_cue(step, "return" + std::to_string(status)))
        return status;
    }
    return std::nullopt;
  }

  static void await_signal() {
    std::fputs("awaiting a signal\n", stderr);
    ::pause();
  }

  troupe::communicator& world_;
  int rank_;
  int attempt_;
  std::vector<std::string> cues_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& on_loss = arguments.at(0);
  try {
    auto world = troupe::communicator::from_environment(argc, argv);
    scripted_rank rank(world, {arguments.begin() + 1, arguments.end()});
    for (;;) {
      try {
        return rank.run();
      } catch (const troupe::rank_lost& loss) {
        std::fprintf(stderr, "survivor: %s\n", loss.what());
        if (on_loss == "abort")
          std::abort();
        if (on_loss == "exit")
          return 9;
      }
    }
  } catch (const troupe::error& cause) {
    std::fprintf(stderr, "scripted_rank: %s\n", cause.what());
    return 8;
  }
}
