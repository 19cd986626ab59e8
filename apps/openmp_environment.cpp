// libgomp reads its variables as it is loaded, before main, and has no call to change most of them.
// They were set for other programs, by a cluster's modules or a container's image, so this program
// decides what libgomp sees. The library cannot: its OpenMP is that of the program that links it.

#include <unistd.h>

#include <algorithm>
#include <string_view>

namespace troupe::internal {
namespace {

/// How often an idle OpenMP thread looks for work before it sleeps: for about as long as a few
/// wake-ups take. libgomp's own 300,000 last a whole time slice, in which a thread with work may be
/// waiting for the core. It shortens them only if one process has more threads than CPUs, and knows
/// nothing of other nodes, other jobs or a quota.
constexpr const char* spin_count = "3000";

/// Null unless `entry` of the environment is that of `name`.
char* value_in(char* entry, std::string_view name) {
  const std::string_view text = entry;
  return text.starts_with(name) && text.substr(name.size()).starts_with('=')
             ? entry + name.size() + 1
             : nullptr;
}

char* value_in_environment(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (char* const value = value_in(*entry, name))
      return value;
  }
  return nullptr;
}

/// libgomp would bind every node and rank to the same first CPU. And a job says how many threads it
/// has, since its sums depend on that; only the programs that `launch` starts keep their limit.
void remove_openmp_variables(int count, char** arguments, char** variables) {
  const bool launches = count > 1 && std::string_view(arguments[1]) == "launch";
  const auto is_removed = [launches](char* entry) {
    const auto is = [entry](std::string_view name) { return value_in(entry, name) != nullptr; };
    // From GCC 13 on, a name may have a suffix, such as _ALL.
    const auto begins = [entry](const char* name) {
      return std::string_view(entry).starts_with(name);
    };
    return begins("OMP_PROC_BIND") || is("OMP_PLACES") || is("GOMP_CPU_AFFINITY") ||
           (begins("OMP_THREAD_LIMIT") && !launches);
  };
  char** end = variables;
  while (*end != nullptr)
    ++end;
  std::fill(std::remove_if(variables, end, is_removed), end, nullptr);
}

/// The loader calls this before it initialises any library.
[[gnu::used,
  gnu::section(".preinit_array")]] void (*before_libraries)(int, char**,
                                                            char**) = remove_openmp_variables;

}  // namespace
}  // namespace troupe::internal

/// Replaces the C library's, to give one variable a default. That early, none can be added: the C
/// library has yet to take up the environment, and would drop what `setenv` did.
extern "C" char* getenv(const char* name) noexcept {
  using troupe::internal::value_in_environment;
  char* const value = value_in_environment(name);
  if (value == nullptr && std::string_view(name) == "GOMP_SPINCOUNT" &&
      value_in_environment("OMP_WAIT_POLICY") == nullptr)
    return const_cast<char*>(troupe::internal::spin_count);
  return value;
}
