#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

#include "actors/runtime/links/secret_proof.hpp"
#include "config/cluster.hpp"
#include "learning/base/file_io.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// Makes a file that only this user can read. It must not exist, and is locked while it is open.
file_descriptor write_secret_file(const std::filesystem::path& file, const std::string& secret);

/// Not open if the file is absent, a symbolic link, or closed to this user.
file_descriptor open_secret_file(const std::filesystem::path& file);

/// Whether only this user can have written the file, and can read it. A hard link could be
/// another's way to pass off a file of ours as a secret.
bool is_private(const struct stat& file);

/// None unless the file is private, and holds a whole secret.
std::optional<std::string> read_private_secret(const std::filesystem::path& file);

/// A job's nodes and clients find their secret in the run's folder, whenever they dial the Tracker.
/// For the Tracker's node this puts one there, unless a private one is there already.
secret_source secret_of_job(const std::filesystem::path& out, const cluster_spec& cluster,
                            node_index here);

}  // namespace troupe::internal
