#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "actors/links/secret_proof.hpp"
#include "config/cluster.hpp"
#include "learning/files/file_io.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// Makes a file that only this user can read. It must not exist, and is locked while it is open.
file_descriptor write_secret_file(const std::filesystem::path& file, const std::string& secret);

/// Not open if the file is absent, a symbolic link, or closed to this user.
file_descriptor open_secret_file(const std::filesystem::path& file);

/// None unless the file is open, and holds a whole secret.
std::optional<std::string> read_secret(const file_descriptor& file);

/// A job's nodes find their secret in the run's folder. For the Tracker's node, this puts a new one
/// there, which the others read whenever they dial it.
secret_source secret_of_job(const std::filesystem::path& out, const cluster_spec& cluster,
                            node_index here);

}  // namespace troupe::internal
