#include "actors/runtime/inspection.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "messages/routing.hpp"

namespace troupe::internal {
namespace {

void add_process_figures(figure_list& figures) {
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages)
    add_figure(figures, measure::resident_bytes,
               resident_pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)));
  if (timespec used{}; ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
    add_figure(figures, measure::cpu_seconds,
               std::chrono::seconds(used.tv_sec) + duration(used.tv_nsec));
}

}  // namespace

inspection::~inspection() {
  report_.process = static_cast<std::uint32_t>(::getpid());
  std::ranges::sort(report_.actors, {}, &actor_report::address);
  for (link_report& link : report_.links)
    add_credits(link);
  add_process_figures(report_.figures);
  done_(std::move(report_));
}

void inspection::add(actor_report actor) {
  const std::lock_guard lock(mutex_);
  report_.actors.push_back(std::move(actor));
}

void inspection::add(std::vector<link_report> links) {
  const std::lock_guard lock(mutex_);
  report_.links = std::move(links);
}

/// An actor labels its credits with the index of the actor, of its own role, that it sends to.
void inspection::add_credits(link_report& link) const {
  figure used{measure::credits_used};
  figure free{measure::credits_free};
  for (const actor_report& actor : report_.actors) {
    for (const figure& each : actor.figures) {
      if (each.what != measure::peer_credits_used && each.what != measure::peer_credits_free)
        continue;
      const actor_address receiver{actor.address.kind,
                                   static_cast<std::uint32_t>(std::stoul(each.label))};
      if (host_of(receiver, placement_) == link.peer)
        (each.what == measure::peer_credits_used ? used : free).value += each.value;
    }
  }
  link.figures.push_back(used);
  link.figures.push_back(free);
}

}  // namespace troupe::internal
