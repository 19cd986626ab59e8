// The public `joined_job`: a `job_client` that has found a run's Tracker by the run's folder.

#include <caf/scoped_actor.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>
#include <troupe/actors.hpp>

#include "actors/runtime/caf_logger_guard.hpp"
#include "config/given_settings.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/caf_messages.hpp"
#include "library/job/job_client.hpp"

namespace troupe {
namespace internal {
namespace {

constexpr duration rejoin_delay = std::chrono::milliseconds(50);

std::optional<tls_context> tls_of(const joining_options& options) {
  const std::filesystem::path folder = options.tls.empty() ? given_settings{}.tls() : options.tls;
  return folder.empty() ? std::nullopt : std::optional<tls_context>(folder);
}

actor_location listed_tracker(const std::filesystem::path& out) {
  // The addresses of a run that has ended may be anybody's by now.
  if (!is_in_use(out))
    throw failure("no job is running there");
  try {
    const auto first = nlohmann::json::parse(std::ifstream(out / run_files::nodes)).at(0);
    return {the_tracker, tracker_node, first.at("name"),
            parse_address(first.at("address").get<std::string>(), run_files::nodes)};
  } catch (const nlohmann::json::exception&) {
    throw failure("its {} lists no Tracker", run_files::nodes);
  }
}

/// Throws unless the Tracker answers. The link's own deadline bounds the wait.
tracker_actor reach_tracker(caf::actor_system& system, job_client& client,
                            const std::filesystem::path& out) {
  auto handle = caf::actor_cast<tracker_actor>(client.handle_at(listed_tracker(out)));
  const caf_logger_guard logger;
  const caf::scoped_actor self(system, true);
  self->request(handle, caf::infinite, get_status{})
      .receive([](const actor_status&) {}, [](const caf::error& cause) { throw error_of(cause); });
  return handle;
}

tracker_actor await_tracker(caf::actor_system& system, job_client& client,
                            const std::filesystem::path& out, std::chrono::milliseconds timeout) {
  const auto start = std::chrono::steady_clock::now();
  for (;; std::this_thread::sleep_for(rejoin_delay)) {
    try {
      return reach_tracker(system, client, out);
    } catch (const error& cause) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (cause.kind() == error_kind::bad_input ||
          std::chrono::duration_cast<std::chrono::milliseconds>(waited) >= timeout)
        throw error(cause.kind(),
                    fmt::format("cannot join the job in {}: {}", out.string(), cause.what()));
    }
  }
}

}  // namespace
}  // namespace internal

class joined_job::state {
 public:
  explicit state(std::shared_ptr<internal::job_client> started) : client(std::move(started)) {}
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() { client->close("this process's joined_job was destroyed"); }

  const std::shared_ptr<internal::job_client> client;
  tracker_actor tracker;
};

joined_job::joined_job(caf::actor_system& system, const std::filesystem::path& out,
                       const joining_options& options) {
  const std::filesystem::path folder = std::filesystem::absolute(out.empty() ? "." : out);
  const auto secret = std::make_shared<internal::derived_secret>();
  secret->refresh(folder);
  state_ = std::make_unique<state>(internal::job_client::start(internal::require_io(system), folder,
                                                               *secret, internal::tls_of(options)));
  state_->tracker = internal::await_tracker(system, *state_->client, folder, options.timeout);
}

joined_job::~joined_job() = default;

tracker_actor joined_job::tracker() const {
  return state_->tracker;
}

}  // namespace troupe
