#include "library/ranks/world_recorder.hpp"

#include "actors/runtime/log.hpp"
#include "library/ranks/world_folder.hpp"
#include "messages/buffer_pool.hpp"

namespace troupe::internal {
namespace {

constexpr const char* global_file = "global.bin";
constexpr const char* program_key = "the program";

std::string local_file(std::size_t rank) {
  return fmt::format("local-{}.bin", rank);
}

}  // namespace

world_recorder::world_recorder(std::uint32_t ranks, std::filesystem::path out, world_events events)
    : out_(std::move(out)), events_(std::move(events)), parts_(ranks) {
  if (!out_.empty())
    store_.emplace(out_, [](const std::string& text) { write_log(log_level::warning, text); });
}

generation_start world_recorder::begin_generation(bool /*planned*/) {
  if (store_) {
    store_->begin_generation();
    if (const auto newest = generation_ == 0 ? store_->newest_whole() : std::nullopt)
      load(*newest);
  }
  return {++generation_, {version_, version_ > 0}};
}

void world_recorder::accept(const std::string& program) {
  if (std::exchange(accepted_, true))
    return;
  if (!program_.empty() && program_ != program)
    throw bad_input(
        "{} holds the checkpoints of \"{}\", but this program is \"{}\". Choose another folder. If "
        "this program does go on with that work, set TROUPE_IDENTITY to the first of the two",
        out_.string(), program_, program);
  program_ = program;
  if (version_ > 0)
    log_info("resuming from version {} in {}", version_, out_.string());
}

void world_recorder::load(const checkpoint& newest) {
  const job_identity own = world_identity(parts_.size());
  job_identity saved = newest.content().identity;
  if (const auto program = saved.extract(program_key))
    program_ = program.mapped();
  if (saved != own)
    throw bad_input("{} is another job's checkpoint: {}", newest.folder().string(),
                    describe_difference(own, "here", saved, "in it"));
  buffer_pool pool;
  parts_.front().global = pool.copy_of(newest.bytes_of(global_file));
  for (std::size_t rank = 0; rank < parts_.size(); ++rank) {
    if (std::ranges::count(newest.content().shards, local_file(rank), &shard_record::file) > 0)
      parts_[rank].local = pool.copy_of(newest.bytes_of(local_file(rank)));
  }
  version_ = newest.content().where.step;
}

void world_recorder::require_current() const {
  if (store_)
    store_->require_current();
}

std::uint64_t world_recorder::commit(std::vector<message::save_state> parts) {
  const std::uint64_t next = version_ + 1;
  try {
    if (store_) {
      const auto folder = stage_checkpoint(out_, store_->generation(), next);
      manifest content{{next}, world_identity(parts.size())};
      content.identity[program_key] = program_;
      content.shards.push_back(
          write_opaque_shard(folder / global_file, parts.front().global.view<std::byte>()));
      for (std::size_t rank = 0; rank < parts.size(); ++rank) {
        if (!parts[rank].local.empty())
          content.shards.push_back(
              write_opaque_shard(folder / local_file(rank), parts[rank].local.view<std::byte>()));
      }
      store_->commit(content);
    }
  } catch (const error& cause) {
    throw failure("cannot commit version {}: {}", next, cause.what());
  }
  parts_ = std::move(parts);
  return version_ = next;
}

message::served world_recorder::state_of(std::uint32_t rank) const {
  return {version_, parts_.front().global, parts_.at(rank).local};
}

void world_recorder::conclude(ending how, const std::string& cause,
                              const evaluations& /*results*/) {
  if (events_.ended)
    events_.ended(how, cause);
  if (store_) {
    store_->close_generation();
    store_->discard_staged();
  }
}

}  // namespace troupe::internal
