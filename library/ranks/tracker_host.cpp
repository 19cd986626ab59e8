#include "library/ranks/tracker_host.hpp"

#include <sys/resource.h>

#include "actors/runtime/links/link_broker.hpp"
#include "actors/runtime/links/own_host.hpp"
#include "learning/base/unique_id.hpp"
#include "library/ranks/rank_threads.hpp"
#include "library/ranks/world_tracker.hpp"

namespace troupe::internal {

void require_room_for_links(std::size_t links) {
  constexpr std::size_t other_files = 48;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < links + other_files)
    throw failure("this process needs about {} open files, but may have only {}; raise ulimit -n",
                  links + other_files, limit.rlim_cur);
}

listener open_world_port(const address& where, const communicator_options& options) {
  await_own_name(where.host, options.start_timeout, "TROUPE_START_TIMEOUT");
  // A name may mean loopback: Debian's /etc/hosts maps a machine's own to 127.0.1.1.
  const bool is_local = !is_wildcard(where.host) &&
                        (is_loopback(where.host) ||
                         is_loopback(own_host_towards({where.host, 1}, options.start_timeout,
                                                      "TROUPE_START_TIMEOUT")));
  if (is_local && options.several_hosts)
    throw bad_input(
        "the launcher has ranks on other machines, which cannot reach this one at {}; set "
        "TROUPE_TRACKER to an address of rank 0's machine that they can dial",
        where.host);
  if (!is_local && options.tls.empty() && !options.insecure)
    throw bad_input(
        "this process would listen on {}, beyond loopback, where anyone who reaches the port could "
        "read or alter its data; set TROUPE_TLS to a folder that troupe certs made, or on a "
        "trusted network set TROUPE_INSECURE=1",
        where.host);
  return {where, "this process"};
}

struct tracker_host::parts {
  rank_threads threads;
  std::shared_ptr<node> home;
  std::shared_ptr<link_broker> links;
  std::shared_future<message::shut_down> outcome;
};

tracker_host::tracker_host(const communicator_options& options, listener socket,
                           const world_secret& secret, world_events events) {
  const auto ranks = static_cast<std::uint32_t>(options.size.value());
  require_room_for_links(ranks);
  const cluster_spec cluster = cluster_of(options, ranks);
  const auto assignment = std::make_shared<rank_assignment>(ranks);
  link_settings settings{.cluster = cluster,
                         .job = {{"the world", fmt::format("{:016x}", unique_id())}},
                         .read_folder_id = [] { return ""; },
                         .assigner = assignment,
                         .secret = secret.for_tracker()};
  if (!options.tls.empty())
    settings.tls.emplace(options.tls);

  parts_ = std::make_unique<parts>();
  parts_->home = std::make_shared<node>(parts_->threads.actors(), cluster, tracker_node);
  settings.deliver = deliver_to(parts_->home);
  parts_->links = link_broker::start(parts_->threads.actors(), std::move(settings));
  parts_->home->use_links(parts_->links);
  const auto promise = std::make_shared<std::promise<message::shut_down>>();
  parts_->outcome = promise->get_future();
  const auto records = std::make_shared<world_recorder>(ranks, options.out, events);
  parts_->home->spawn(
      the_tracker,
      std::make_shared<world_tracker>(
          options, assignment, records, parts_->threads.blocking_thread(), std::move(events),
          [promise](const message::shut_down& end) { promise->set_value(end); }));
  parts_->links->listen(std::move(socket));
}

tracker_host::~tracker_host() {
  parts_->links->stop();
  parts_->home->stop_all();
  parts_->home->wait_until_empty();
}

std::shared_future<message::shut_down> tracker_host::outcome() const {
  return parts_->outcome;
}

void tracker_host::fail(const std::string& cause) {
  parts_->home->deliver_here({0, trainer_at{tracker_node}, the_tracker, message::give_up{cause}});
}

}  // namespace troupe::internal
