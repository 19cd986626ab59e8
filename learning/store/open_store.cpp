#include "learning/store/open_store.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "config/paths.hpp"
#include "learning/store/folder_store.hpp"
#include "learning/store/s3_store.hpp"

namespace troupe::internal {
namespace {

bool is_bucket_name(std::string_view name) {
  const auto is_alphanumeric = [](char letter) {
    return absl::ascii_isalnum(static_cast<unsigned char>(letter));
  };
  return !name.empty() && name.size() <= 255 && is_alphanumeric(name.front()) &&
         std::ranges::all_of(name, [&](char letter) {
           return is_alphanumeric(letter) || letter == '-' || letter == '.' || letter == '_';
         });
}

/// The buckets that were opened under the latest settings, which a notebook may change.
class known_buckets {
 public:
  std::shared_ptr<store_backend> open(const std::string& bucket, s3_settings settings) {
    const std::lock_guard lock(mutex_);
    if (!credentials_ || credentials_->settings() != settings) {
      credentials_ = std::make_shared<s3_credentials>(std::move(settings));
      buckets_.clear();
    }
    std::shared_ptr<store_backend>& known = buckets_[bucket];
    if (!known)
      known = make_s3_store(bucket, credentials_);
    return known;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<s3_credentials> credentials_;
  std::map<std::string, std::shared_ptr<store_backend>> buckets_;
};

}  // namespace

s3_url parse_s3_url(std::string_view url) {
  const std::string_view rest = url.substr(std::min(s3_prefix.size(), url.size()));
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  // Other tools take s3://KEY:SECRET@BUCKET, which must not be quoted.
  if (bucket.find_first_of(":@") != std::string_view::npos)
    throw bad_input(
        "a path in S3 is s3://BUCKET/KEY, with no port, user or password; give those in "
        "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  if (!url.starts_with(s3_prefix) || !is_bucket_name(bucket))
    throw bad_input(
        "{}: a path in S3 is s3://BUCKET/KEY, where the bucket's name has letters, digits, hyphens "
        "and dots",
        url);
  return {std::string(bucket), std::string(rest.substr(std::min(bucket.size() + 1, rest.size())))};
}

object_store open_store(std::string_view location, patience waiting) {
  if (!location.starts_with(s3_prefix))
    return object_store(std::make_shared<folder_store>(location), std::move(waiting));
  // Never destroyed, since threads may outlast `main`.
  static auto* const buckets = new known_buckets;
  const s3_url url = parse_s3_url(location);
  return object_store(buckets->open(url.bucket, s3_settings::from_environment(location)),
                      std::move(waiting))
      .under(url.key);
}

}  // namespace troupe::internal
