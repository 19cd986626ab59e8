#pragma once

// TROUPE_SIMULATION_SEEDS sets how many seeds run. TROUPE_SIMULATION_SEED replays one, with its
// log.

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "actors/runtime/log.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::internal::simulation {

inline std::optional<std::uint64_t> from_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? std::optional{std::stoull(value)} : std::nullopt;
}

inline std::uint64_t seed_count() {
  return from_environment("TROUPE_SIMULATION_SEEDS").value_or(300);
}

inline std::string random_exchange(world& random) {
  return random.choose(2) == 0 ? "allreduce" : "servers";
}

class simulated : public testing::Test {
 protected:
  simulated() { set_log_level(log_level::error); }
  ~simulated() override { set_log_level(log_level::info); }

  /// Whether one seed was asked for, which `run_seed` has then run.
  template <class Run>
  static bool replays(Run run_seed) {
    const auto seed = from_environment("TROUPE_SIMULATION_SEED");
    if (seed) {
      set_log_level(log_level::info);
      run_seed(*seed);
    }
    return seed.has_value();
  }
};

}  // namespace troupe::internal::simulation
