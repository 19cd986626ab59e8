#pragma once

#include <filesystem>

#include "apps/commands/commands.hpp"
#include "config/error.hpp"
#include "config/rank_settings.hpp"

namespace troupe::internal {

/// The environment's settings for a Tracker, overridden by the command line's.
inline communicator_options tracker_options(const world_arguments& world) {
  communicator_options options = options_without_rank(given_settings{});
  options.size = world.ranks;
  if (!world.out.empty())
    options.out = std::filesystem::absolute(world.out);
  if (world.fresh && options.out.empty())
    throw bad_input("--fresh needs --out, the folder whose checkpoints it removes");
  return options;
}

}  // namespace troupe::internal
