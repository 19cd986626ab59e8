#include "library/ranks/local_session.hpp"

#include "config/resources.hpp"
#include "library/ranks/member.hpp"
#include "library/ranks/program_identity.hpp"
#include "library/ranks/world_folder.hpp"
#include "library/ranks/world_tracker.hpp"

namespace troupe::internal {
namespace {

class local_links final : public link_driver, public member_links {
 public:
  /// By index. Complete before any actor starts.
  std::vector<std::weak_ptr<node>> nodes;

  void send(node_index to, envelope mail) override {
    if (const auto home = nodes.at(to).lock())
      home->deliver_here(std::move(mail));
  }

  void submit(std::function<void(link_manager&)> /*command*/) override {}
  void begin(std::uint64_t /*generation*/, std::vector<peer> /*peers*/) override {}
  void part(std::function<void()> parted) override { parted(); }

  /// Other ranks' Collectives hold references into this rank's buffers, so all must end.
  void close(std::function<void()> closed) override {
    for (const auto& each : nodes) {
      if (const auto home = each.lock())
        home->dismiss_generation();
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
    home->dismiss_all();
    home->wait_until_empty();
  }

  std::optional<run_lock> folder;
  std::shared_ptr<runtime> threads;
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
    own_threads->hand_back();
    home_->dismiss_all();
    home_->wait_until_empty();
  }

  void join(std::shared_ptr<member_links> links) {
    home_->spawn(trainer_at{home_->index()},
                 std::make_shared<member>(
                     member_settings{
                         {}, "the Tracker", own_desk, std::move(links), own_threads->side_thread()},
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
  world->threads = std::make_shared<runtime>();
  const cluster_spec cluster = cluster_of(options, ranks);
  const auto links = std::make_shared<local_links>();
  const auto seats = std::make_shared<seating>(ranks);
  const std::string program = program_identity(options);
  std::vector<std::shared_ptr<node>> nodes;
  for (node_index index = 0; index <= ranks; ++index) {
    nodes.push_back(std::make_shared<node>(world->threads->actors(), cluster, index));
    nodes.back()->use_links(links);
    links->nodes.push_back(nodes.back());
    if (index != tracker_node)
      seats->seat({{"rank", std::to_string(index - 1)}, {"program", program}},
                  [](node_index) { return false; });
  }
  world->home = nodes.front();
  world->home->spawn(
      the_tracker,
      std::make_shared<world_tracker>(
          cluster, seats, std::make_shared<world_recorder>(ranks, options.out, world_events{}),
          world->threads->side_thread()));
  std::vector<std::shared_ptr<session>> sessions;
  for (node_index index = 1; index <= ranks; ++index) {
    const auto rank = std::make_shared<local_session>(world, options, heap, nodes[index]);
    rank->join(links);
    sessions.push_back(rank);
  }
  return sessions;
}

}  // namespace troupe::internal
