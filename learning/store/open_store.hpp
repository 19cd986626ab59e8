#pragma once

#include <string>
#include <string_view>

#include "learning/store/object_store.hpp"

namespace troupe::internal {

struct s3_url {
  std::string bucket;
  /// As it was written, with no decoding. It may be empty, or end in `/`.
  std::string key;
};

/// Splits `s3://BUCKET/KEY`. Errors are `bad_input`.
s3_url parse_s3_url(std::string_view url);

/// The store whose keys lie under `s3://BUCKET`, `s3://BUCKET/PATH` or a folder. It sends nothing
/// yet, and makes no folder. S3's endpoint, region and credentials come from the `AWS_*` variables
/// and the files that they name; it is `bad_input` if those give no credentials. Stores that are
/// opened under the same settings share their connections and credentials.
object_store open_store(std::string_view location, patience waiting = {});

}  // namespace troupe::internal
