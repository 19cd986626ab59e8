#include "library/ranks/local_session.hpp"

#include "config/resources.hpp"
#include "config/setting_names.hpp"
#include "library/ranks/program_identity.hpp"
#include "library/ranks/rank_trainer.hpp"
#include "library/ranks/world_folder.hpp"
#include "library/ranks/world_tracker.hpp"

namespace troupe::internal {
namespace {

class local_links final : public node_links, public rank_links {
 public:
  /// By index. Complete before any actor starts.
  std::vector<std::weak_ptr<node>> nodes;

  void send(node_index to, envelope&& mail) override {
    if (const auto home = nodes.at(to).lock())
      home->deliver_here(std::move(mail));
  }

  // Within one process there is no link to make, end or report.
  void dial(node_index /*node*/, const address& /*where*/) override {}
  void hang_up(node_index /*node*/, const std::string& /*cause*/) override {}
  void begin_generation(std::uint64_t /*generation*/,
                        std::shared_ptr<buffer_pool> /*pool*/) override {}
  void inspect(std::shared_ptr<inspection> /*report*/) override {}
  void begin(std::uint64_t /*generation*/, std::vector<peer> /*peers*/) override {}
  void leave(std::function<void()> done) override { done(); }

  /// Other ranks' Collectives hold references into this rank's buffers, so all must end.
  void close(std::function<void()> closed) override {
    for (const auto& each : nodes) {
      if (const auto home = each.lock())
        home->stop_generation();
    }
    closed();
  }
};

/// Lasts as long as any rank does.
struct local_tracker {
  local_tracker() = default;
  local_tracker(const local_tracker&) = delete;
  local_tracker& operator=(const local_tracker&) = delete;

  ~local_tracker() {
    if (!home)
      return;
    home->stop_all();
    home->wait_until_empty();
  }

  std::optional<run_lock> folder;
  std::shared_ptr<rank_threads> threads;
  std::shared_ptr<node> home;
};

class local_session final : public session {
 public:
  local_session(std::shared_ptr<local_tracker> world, const communicator_options& options,
                std::shared_ptr<shared_heap> heap, std::shared_ptr<node> home)
      : session(world->threads, options, std::move(heap),
                home->cluster().workers <= usable_cores().amount),
        world_(std::move(world)),
        home_(std::move(home)) {}

  ~local_session() override {
    own_threads->end_polling();
    home_->stop_all();
    home_->wait_until_empty();
  }

  void join(std::shared_ptr<rank_links> links, std::string call_timeout_name) {
    home_->spawn(
        trainer_at{home_->index()},
        std::make_shared<rank_trainer>(rank_trainer_settings{{},
                                                             "the Tracker",
                                                             own_calls,
                                                             std::move(links),
                                                             own_threads->blocking_thread(),
                                                             std::move(call_timeout_name)},
                                       *home_));
  }

 private:
  node& own_node() const override { return *home_; }

  std::shared_ptr<local_tracker> world_;
  std::shared_ptr<node> home_;
};

}  // namespace

std::vector<std::shared_ptr<session>> start_local_world(const communicator_options& options,
                                                        std::uint32_t ranks,
                                                        const std::shared_ptr<shared_heap>& heap) {
  const auto world = std::make_shared<local_tracker>();
  if (!options.out.empty())
    world->folder = lock_world_folder(options.out, static_cast<int>(ranks), false);
  world->threads = std::make_shared<rank_threads>();
  const cluster_spec cluster = cluster_of(options, ranks);
  const auto links = std::make_shared<local_links>();
  const auto assignment = std::make_shared<rank_assignment>(ranks);
  communicator_options claimed{.identity = program_identity(options),
                               .given_names = options.given_names};
  std::vector<std::shared_ptr<node>> nodes;
  for (node_index index = 0; index <= ranks; ++index) {
    nodes.push_back(std::make_shared<node>(world->threads->actors(), cluster, index));
    nodes.back()->use_links(links);
    links->nodes.push_back(nodes.back());
    if (index != tracker_node) {
      claimed.rank = static_cast<int>(index - 1);
      assignment->assign(claim_of(claimed, ""), [](node_index) { return false; });
    }
  }
  world->home = nodes.front();
  world->home->spawn(
      the_tracker,
      std::make_shared<world_tracker>(
          options, assignment, std::make_shared<world_recorder>(ranks, options.out, world_events{}),
          world->threads->blocking_thread()));
  std::vector<std::shared_ptr<session>> sessions;
  for (node_index index = 1; index <= ranks; ++index) {
    const auto rank = std::make_shared<local_session>(world, options, heap, nodes[index]);
    rank->join(links, name_as_given(options.given_names, setting::call_timeout));
    sessions.push_back(rank);
  }
  return sessions;
}

}  // namespace troupe::internal
