#include "actors/runtime/links/secret_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

constexpr const char* job_secret_name = "run.secret";

std::optional<std::string> read_secret(const file_descriptor& file) {
  std::string secret(token_bytes, '\0');
  if (::read(file.number(), secret.data(), secret.size()) != std::ssize(secret))
    return std::nullopt;
  return secret;
}

void replace_secret_file(const std::filesystem::path& file, const std::string& secret) {
  const std::filesystem::path staged = file.string() + ".new";
  ::unlink(staged.c_str());
  write_secret_file(staged, secret);
  move_into_place(staged, file);
}

}  // namespace

file_descriptor write_secret_file(const std::filesystem::path& file, const std::string& secret) {
  file_descriptor made(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!made.is_open())
    throw failure("cannot write {}: {}", file.string(), std::strerror(errno));
  ::flock(made.number(), LOCK_EX);
  if (::write(made.number(), secret.data(), secret.size()) != std::ssize(secret)) {
    const int cause = errno;
    ::unlink(file.c_str());
    throw failure("cannot write {}: {}", file.string(), std::strerror(cause));
  }
  return made;
}

file_descriptor open_secret_file(const std::filesystem::path& file) {
  // Opening the folder makes a network file system forget what it knew of the names in it.
  const file_descriptor folder(::open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  file_descriptor opened(::open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!opened.is_open() && errno != ENOENT && errno != EACCES && errno != ELOOP)
    throw failure("cannot read {}: {}", file.string(), std::strerror(errno));
  return opened;
}

bool is_private(const struct stat& file) {
  return S_ISREG(file.st_mode) && file.st_uid == ::geteuid() && (file.st_mode & 0077U) == 0 &&
         file.st_nlink == 1;
}

std::optional<std::string> read_private_secret(const std::filesystem::path& file) {
  const file_descriptor opened = open_secret_file(file);
  struct stat facts {};
  return ::fstat(opened.number(), &facts) == 0 && is_private(facts) ? read_secret(opened)
                                                                    : std::nullopt;
}

secret_source secret_of_job(const std::filesystem::path& out, const cluster_spec& cluster,
                            node_index here) {
  const std::filesystem::path file = out / job_secret_name;
  secret_source source{
      .read = [file](std::uint64_t) { return read_secret(open_secret_file(file)); },
      .refusal = fmt::format(
          "it does not hold the secret of the job at that address; --out must be one folder that "
          "all nodes share, and they must run as the user who can read its {}, or else use "
          "cluster.tls",
          job_secret_name)};
  if (here == tracker_node) {
    // A run that resumes on a full disk must get as far as its Tracker, which reports that.
    const std::optional<std::string> kept = read_private_secret(file);
    std::string secret = kept.value_or(random_token());
    source.read = [secret](std::uint64_t) { return secret; };
    try {
      if (!kept && cluster.tls.empty())
        replace_secret_file(file, secret);
    } catch (const error&) {
      // A lone node needs the file only for clients.
      if (cluster.nodes.size() > 1)
        throw;
    }
  }
  return source;
}

}  // namespace troupe::internal
