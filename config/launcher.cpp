#include "config/launcher.hpp"

#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// An empty value counts as unset.
std::string_view value_of(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

template <class Number = std::uint32_t>
std::optional<Number> number_in(const char* variable) {
  const std::string_view text = value_of(variable);
  if (text.empty())
    return std::nullopt;
  Number number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end())
    throw bad_input("{}: expected a whole number{}, found \"{}\"", variable,
                    std::is_signed_v<Number> ? "" : " from 0", excerpt(text));
  return number;
}

std::optional<bool> is_set_to(const char* variable, std::uint32_t wanted) {
  const auto number = number_in(variable);
  return number ? std::optional{*number == wanted} : std::nullopt;
}

error half_configured(const char* present, const char* absent) {
  return bad_input("{} is set, but {} is not; set both as the launcher would, or neither", present,
                   absent);
}

/// A launcher that gives both a rank and a size.
struct rank_variables {
  const char* launcher;
  const char* rank;
  const char* size;
  /// The count of ranks on this machine.
  const char* local_size = nullptr;

  std::optional<launcher_rank> read() const {
    const auto own = number_in(rank);
    if (!own)
      return std::nullopt;
    const auto all = number_in(size);
    if (!all)
      throw half_configured(rank, size);
    if (*own >= *all)
      throw bad_input("{} is {}, but must be below {}, which is {}", rank, *own, size, *all);
    return launcher_rank{
        launcher, rank, *own,
        all,      size, local_size != nullptr ? is_set_to(local_size, *all) : std::nullopt};
  }
};

constexpr rank_variables torchrun{"torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"};
constexpr rank_variables open_mpi{"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                  "OMPI_COMM_WORLD_LOCAL_SIZE"};
constexpr rank_variables pmi{"MPI", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"};
constexpr rank_variables slurm{"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"};

/// torchrun's own store listens on `MASTER_PORT`, so the Tracker takes the next port.
std::optional<address> beside_master() {
  const std::string_view host = value_of("MASTER_ADDR");
  const auto port = number_in("MASTER_PORT");
  if (host.empty() && !port)
    return std::nullopt;
  if (host.empty())
    throw half_configured("MASTER_PORT", "MASTER_ADDR");
  if (!port)
    throw half_configured("MASTER_ADDR", "MASTER_PORT");
  if (*port == 0 || *port >= std::numeric_limits<std::uint16_t>::max())
    throw bad_input("MASTER_PORT: {} is not from 1 to 65534; the Tracker takes the port after it",
                    *port);
  const address master = parse_address(host, "MASTER_ADDR");
  if (master.port != 0 || is_wildcard(master.host))
    throw bad_input("MASTER_ADDR: \"{}\" must be a host that others can dial, without a port",
                    host);
  return address{master.host, static_cast<std::uint16_t>(*port + 1)};
}

/// Hydra is the `mpiexec` of MPICH and Intel MPI. Only it sets `MPI_LOCALNRANKS`, while `srun` may
/// set the PMI's other variables too.
std::optional<launcher_rank> hydra_rank() {
  if (value_of(pmi.local_size).empty())
    return std::nullopt;
  if (value_of(pmi.rank).empty())
    throw bad_input("{} is set, but {} is not; run mpiexec without -pmi-port", pmi.local_size,
                    pmi.rank);
  return pmi.read();
}

/// A batch script and the shell that `salloc` opens have `SLURM_PROCID` too. Their steps have the
/// highest 32-bit numbers, which Slurm writes as such, as negative ones, or not at all.
std::optional<launcher_rank> slurm_rank() {
  constexpr std::int64_t first_special_step = 0xFFFF'FFF0;
  const std::int64_t step = number_in<std::int64_t>("SLURM_STEP_ID").value_or(-1);
  if (step < 0 || step >= first_special_step)
    return std::nullopt;
  auto found = slurm.read();
  if (!found)
    throw half_configured("SLURM_STEP_ID", slurm.rank);
  found->on_one_host = is_set_to("SLURM_STEP_NUM_NODES", 1);
  return found;
}

std::optional<launcher_rank> pod_rank() {
  constexpr const char* pod_index = "JOB_COMPLETION_INDEX";
  if (const auto rank = number_in(pod_index))
    return launcher_rank{"Kubernetes", pod_index, *rank};
  return std::nullopt;
}

std::optional<launcher_rank> innermost_rank() {
  constexpr std::array<std::optional<launcher_rank> (*)(), 6> inner_to_outer{
      [] { return torchrun.read(); },
      [] { return open_mpi.read(); },
      hydra_rank,
      slurm_rank,
      [] { return pmi.read(); },
      pod_rank};
  std::optional<launcher_rank> alone;
  for (const auto read : inner_to_outer) {
    auto found = read();
    if (found && found->size != 1U)
      return found;
    if (!alone)
      alone = found;
  }
  return alone;
}

}  // namespace

std::optional<launcher_rank> find_launcher() {
  if (auto found = innermost_rank()) {
    if (found->launcher == torchrun.launcher)
      found->tracker = beside_master();
    return found;
  }
  // Job scripts often export a size for one launcher and then use another, so this comes last.
  for (const rank_variables& variables : {torchrun, open_mpi, pmi}) {
    if (!value_of(variables.size).empty())
      throw half_configured(variables.size, variables.rank);
  }
  return std::nullopt;
}

}  // namespace troupe::internal
