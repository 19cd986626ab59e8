#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace troupe::internal {

struct access_keys {
  std::string id;
  std::string secret;
  /// Only temporary keys have one.
  std::string session_token;

  bool operator==(const access_keys&) const = default;
};

/// A profile of the shared files `~/.aws/credentials` and `~/.aws/config`.
struct shared_profile {
  std::string name;
  std::string credentials_file;
  std::string config_file;

  /// Its settings as they are now. The first file's come before the second's.
  std::map<std::string, std::string> read() const;

  /// Empty if it has none.
  access_keys keys() const;

  bool operator==(const shared_profile&) const = default;
};

/// A token, as Kubernetes gives a pod, that STS exchanges for temporary keys.
struct web_identity {
  std::string token_file;
  std::string role;
  std::string session_name;
  std::string endpoint;

  bool operator==(const web_identity&) const = default;
};

/// What the `AWS_*` variables and the shared files say. No message may quote a key.
struct s3_settings {
  /// With no slash at its end. Empty for Amazon's own.
  std::string endpoint;
  /// Whether the bucket goes before that endpoint's host, and not after it.
  bool has_virtual_hosts = false;
  std::string region;
  std::string ca_bundle;

  /// The credentials come from the first of these that is given.
  access_keys keys;
  web_identity identity;
  shared_profile profile;

  /// Errors are `bad_input`, and begin with `subject`.
  static s3_settings from_environment(std::string_view subject);

  /// What the URLs of a bucket's objects begin with: up to the host's end, and from there on.
  std::pair<std::string, std::string> url_of(const std::string& bucket,
                                             std::string_view bucket_region) const;

  bool operator==(const s3_settings&) const = default;
};

/// Whether it is fit to stand in a host's name and in a signature.
bool is_region_name(std::string_view text);

}  // namespace troupe::internal
