#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "config/address.hpp"

namespace troupe::internal {

/// This process's place among those that a launcher started.
struct launcher_rank {
  /// Such as `Open MPI`.
  std::string_view launcher;
  /// For messages: the variable that gave the rank.
  std::string_view rank_variable;
  std::uint32_t rank = 0;
  /// Kubernetes does not tell its pods.
  std::optional<std::uint32_t> size;
  std::string_view size_variable;
  /// Whether every rank is on this machine, if the launcher tells.
  std::optional<bool> on_one_host;
  /// Where rank 0 can listen, if the launcher gives an address.
  std::optional<address> tracker;
};

/// Reads the variables of torchrun, Open MPI, MPICH and Intel MPI, Slurm, and Kubernetes indexed
/// Jobs. Where one runs inside another, the earlier in that list is the inner one, and counts. But
/// a world of one may just be inherited, so it gives way to any that may be larger. None without a
/// launcher; one that is half configured or malformed is refused by its variable's name.
std::optional<launcher_rank> find_launcher();

}  // namespace troupe::internal
