#include "apps/launcher/death_causes.hpp"

#include <csignal>
#include <utility>

#include "config/resources.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

/// The kernel counts a kill at once, but a large process takes a while to give back its memory.
constexpr duration longest_dying = std::chrono::seconds(30);

}  // namespace

void death_causes::watch(duration now) {
  if (now - last_count_ >= std::chrono::seconds(1))
    count_kills(now);
}

void death_causes::count_kills(duration now) {
  last_count_ = now;
  if (now - last_kill_ > longest_dying)
    unexplained_kills_ = 0;
  if (const std::uint64_t kills = group_.out_of_memory_kills(); kills > kills_) {
    unexplained_kills_ += kills - std::exchange(kills_, kills);
    last_kill_ = now;
  }
}

std::string death_causes::explain(int signal, duration now) {
  count_kills(now);
  if (signal == SIGKILL && unexplained_kills_ > 0) {
    --unexplained_kills_;
    return " from the kernel's out-of-memory killer, as the processes here may have only " +
           usable_memory(group_).description;
  }
  // oneDNN and the C library do not survive every allocation that fails.
  const std::string limits = describe_allocation_limits();
  if ((signal == SIGSEGV || signal == SIGABRT) && !limits.empty())
    return ", perhaps out of memory, as it may have only " + limits;
  return {};
}

}  // namespace troupe::internal
