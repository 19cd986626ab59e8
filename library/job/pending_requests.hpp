#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "actors/runtime/node.hpp"

namespace troupe::internal {

/// How a hosted job ended.
struct job_end {
  ending how = ending::finished;
  std::string cause;
  /// Those that are saved.
  std::uint64_t steps = 0;
};

inline void throw_if_failed(const job_end& end) {
  if (end.how == ending::failed || end.how == ending::refused)
    throw error(end.how == ending::refused ? error_kind::bad_input : error_kind::failure,
                end.cause);
}

/// What is known of an actor at one moment.
struct actor_view {
  actor_address address;
  node_index node = 0;
  bool started = false;
  bool running = false;
  /// The newest generation has put it on a node of another process.
  bool elsewhere = false;
  std::uint64_t generation = 0;
  std::uint64_t handled = 0;
  /// What a Trainer has spawned for its newest generation.
  std::vector<actor_address> spawned;
  std::optional<job_end> end;
};

/// Returns whether it is answered; if not, it is called again whenever the view may have changed.
/// It must answer once the view has an end. The logic is that of the running actor, or after the
/// end that of the last one; otherwise it is null.
using actor_query = std::function<bool(const actor_view&, const actor_logic*)>;

/// Runs a program's queries inside whichever actor is at an address, and keeps those that must
/// wait, also between generations. Any thread may use it.
class pending_requests final : public node_watcher {
 public:
  /// `actors` are those that may be asked, each with its first node.
  pending_requests(const std::map<actor_address, node_index>& actors,
                   std::vector<node_index> hosted);

  void ask(actor_address address, actor_query query);

  /// The job has started.
  void open();

  /// Every actor must have ended.
  void close(const job_end& end);

  void placed(node_index here, const placement& actors) override;
  void spawned(node& home, actor_address address, std::shared_ptr<actor_logic> logic) override;
  void acted(actor_address address, const actor_logic& logic, const actor_record& record) override;
  void ended(actor_address address, const actor_logic& logic, const actor_record& record) override;

 private:
  struct actor_slot {
    std::mutex mutex;
    actor_view view;
    std::weak_ptr<node> home;
    /// Outlives its actor, so that the last generation can be asked after the end.
    std::shared_ptr<actor_logic> logic;
    std::vector<actor_query> pending;

    void try_answers(const actor_logic* readable);

    /// Does nothing while the actor runs, since only it may then read its logic.
    void try_answers_unless_running();
  };

  /// Calls `change` with the slot locked, if the address has one.
  template <class Change>
  void with_slot(actor_address address, Change change);

  bool is_hosted(actor_address address, const placement& actors) const;

  const std::vector<node_index> hosted_;
  /// Its keys never change.
  std::map<actor_address, actor_slot> slots_;
};

}  // namespace troupe::internal
