#pragma once

#include <map>

#include "actors/node/actor_logic.hpp"
#include "actors/node/training_setup.hpp"
#include "actors/server/lookup_state.hpp"
#include "actors/server/server_storage.hpp"
#include "actors/server/slice_state.hpp"

namespace troupe::internal {

/// Owns slices of the parameters and shards of the sparse tables, with all their optimizer state,
/// whichever road gradients take.
class server final : public logic_of<role::server> {
 public:
  server(training_setup setup, std::uint32_t number, executor& lane, executor& storage);

  void on(actor_address from, message::load) override;
  void on(actor_address from, message::put creation) override;
  void on(actor_address from, message::get request) override;
  void on(actor_address from, message::update share) override;
  void on(actor_address from, message::get_rows request) override;
  void on(actor_address from, message::update_rows share) override;
  void on(actor_address from, message::pour order) override;
  void on(actor_address from, message::save order) override;

  std::optional<awaited> waiting_for() const override;

  /// Null until the slice is loaded, and while it is being updated.
  const slice_version* slice_at_rest(std::uint32_t index) const;

 private:
  slice_state& find(std::uint32_t index);
  void answer(std::uint32_t index);
  void update_if_ready(std::uint32_t index);
  void finish_update(std::uint32_t index, slice_version next);
  void read_rows(std::uint32_t lookup);
  void update_rows_if_ready(std::uint32_t lookup);
  std::optional<std::uint32_t> contributors_of(std::uint64_t step) const;
  void confirm_pours();
  void pin(std::uint32_t index);
  void pin_rows(std::uint32_t lookup);
  void write_if_whole(std::uint64_t version);
  error not_finite(std::uint32_t index, std::uint64_t step, std::size_t element) const;

  const training_setup setup_;
  const std::uint32_t number_;
  executor& lane_;
  executor& storage_;
  std::map<std::uint32_t, slice_state> slices_;
  /// By lookup.
  std::vector<lookup_state> lookups_;
  std::vector<lookup_tables> tables_;
  /// The contributors of each step that is poured, but not yet applied everywhere.
  std::map<std::uint64_t, std::uint32_t> pours_;
  /// For each version to be saved, what has reached it.
  std::map<std::uint64_t, pinned_version> pinned_;
};

}  // namespace troupe::internal
