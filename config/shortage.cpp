#include "config/shortage.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <system_error>
#include <vector>

#include "config/resources.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

std::optional<std::uint64_t> soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? std::nullopt : std::optional{limit.rlim_cur};
}

std::string out_of_files() {
  return fmt::format("out of open files, of which this process may have {}; raise ulimit -n",
                     soft_limit(RLIMIT_NOFILE).value_or(0));
}

std::string out_of_machine_files() {
  return "the whole machine is out of open files; raise the sysctl fs.file-max";
}

std::string out_of_memory() {
  const std::string limits = describe_allocation_limits();
  return fmt::format(
      "out of memory: this process may have {}; give it more, or make the job smaller (troupe "
      "check prints what a job needs)",
      limits.empty() ? usable_memory().description : limits);
}

/// The system does not say which limit it was, nor whether it was the room for a stack.
std::string out_of_threads() {
  std::vector<std::string> limits;
  if (const auto most = soft_limit(RLIMIT_NPROC))
    limits.push_back(fmt::format("this user may have {} (ulimit -u)", *most));
  if (const auto most = cgroup().processes())
    limits.push_back(fmt::format("the cgroup may have {} ({})", most->value, most->file.string()));
  if (const std::string memory = describe_allocation_limits(); !memory.empty())
    limits.push_back("their stacks must fit in " + memory);
  if (limits.empty())
    limits.emplace_back("the machine has all that it may (the sysctl kernel.threads-max)");
  return fmt::format(
      "out of processes and threads: {}; raise the limit, or run fewer nodes, ranks or threads "
      "here",
      fmt::join(limits, ", and "));
}

/// Where `text` gives `words` as a cause. Between quotation marks they are the user's data.
std::optional<std::size_t> place_of_cause(std::string_view text, std::string_view words) {
  const std::size_t at = text.rfind(words);
  if (at == std::string_view::npos || std::ranges::count(text.substr(0, at), '"') % 2 != 0)
    return std::nullopt;
  return at;
}

}  // namespace

std::optional<error> shortage_behind(const std::exception& thrown) {
  if (dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr)
    return failure("{}", out_of_memory());
  // The words for ENFILE begin with those for EMFILE.
  std::vector<std::pair<std::string, std::string (*)()>> causes{
      {std::strerror(ENFILE), out_of_machine_files},
      {std::strerror(EMFILE), out_of_files},
      {std::strerror(ENOMEM), out_of_memory},
      {std::bad_alloc().what(), out_of_memory}};
  // Elsewhere EAGAIN means that a stream is not ready.
  const auto* const refusal = dynamic_cast<const std::system_error*>(&thrown);
  if (refusal != nullptr && refusal->code() == std::errc::resource_unavailable_try_again)
    causes.emplace_back(std::strerror(EAGAIN), out_of_threads);
  const std::string_view text = thrown.what();
  for (const auto& [words, describe] : causes) {
    if (const auto at = place_of_cause(text, words))
      return failure("{}{}", text.substr(0, *at), describe());
  }
  return std::nullopt;
}

error explained(const std::exception& thrown) {
  const auto* const own = dynamic_cast<const error*>(&thrown);
  return shortage_behind(thrown).value_or(own != nullptr ? *own : failure("{}", thrown.what()));
}

void require_free_files(std::size_t count, const std::string& purpose) {
  std::vector<int> opened;
  opened.reserve(count);
  int last = 0;
  while (opened.size() < count && (last = ::eventfd(0, EFD_CLOEXEC)) >= 0)
    opened.push_back(last);
  const int cause = errno;
  std::ranges::for_each(opened, ::close);
  if (last < 0)
    throw explained(std::system_error(cause, std::generic_category(), purpose));
}

std::string describe_allocation_limits() {
  std::vector<std::string> limits;
  if (const auto bytes = soft_limit(RLIMIT_AS))
    limits.push_back(format_size(*bytes) + " of address space (ulimit -v)");
  if (const auto bytes = soft_limit(RLIMIT_DATA))
    limits.push_back(format_size(*bytes) + " of data (ulimit -d)");
  return fmt::format("{}", fmt::join(limits, " and "));
}

}  // namespace troupe::internal
