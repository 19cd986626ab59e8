#include "library/ranks/world_secret.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/runtime/links/secret_file.hpp"
#include "config/error.hpp"
#include "learning/base/unique_id.hpp"

namespace troupe::internal {
namespace {

/// Not TMPDIR, which launchers set for each job or rank.
constexpr const char* secrets_folder = "/tmp";
constexpr const char* secret_prefix = "troupe-secret-";

constexpr const char* refusal_of_rank =
    "it does not hold the secret of the program at that address; the Tracker and its ranks must "
    "run as one user and see one /tmp, or else all have TROUPE_TLS or TROUPE_INSECURE";

std::filesystem::path world_secret_file(std::uint64_t name) {
  return fmt::format("{}/{}{:016x}", secrets_folder, secret_prefix, name);
}

/// A file is locked before it is written, and until its last holder has ended.
void remove_abandoned_secrets() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(secrets_folder, ignored)) {
    struct stat facts {};
    if (entry.path().filename().string().starts_with(secret_prefix) &&
        ::lstat(entry.path().c_str(), &facts) == 0 && is_private(facts) && facts.st_size > 0 &&
        ::flock(open_secret_file(entry.path()).number(), LOCK_SH | LOCK_NB) == 0)
      ::unlink(entry.path().c_str());
  }
}

}  // namespace

world_secret::world_secret(const communicator_options& options) {
  if (!options.tls.empty() || options.insecure)
    return;
  remove_abandoned_secrets();
  name_ = unique_id() | 1U;
  secret_ = random_token();
  try {
    file_ = write_secret_file(world_secret_file(name_), secret_);
  } catch (const error& cause) {
    throw failure("{}; without TROUPE_TLS, ranks need that file to know each other", cause.what());
  }
}

world_secret::~world_secret() {
  if (file_.is_open())
    ::unlink(world_secret_file(name_).c_str());
}

secret_source world_secret::for_tracker() const {
  return {[secret = secret_](std::uint64_t) { return secret; }, name_, refusal_of_rank};
}

secret_source secret_for_rank(const communicator_options& options) {
  return {.read = [insecure = options.insecure](std::uint64_t name) -> std::optional<std::string> {
            // Anyone can put a file into that folder, and name it to a rank.
            return name == 0 && insecure ? "" : read_private_secret(world_secret_file(name));
          },
          .refusal = refusal_of_rank};
}

}  // namespace troupe::internal
