#pragma once

#include <memory>

#include "learning/store/s3_credentials.hpp"
#include "learning/store/store_backend.hpp"

namespace troupe::internal {

/// All the objects of a bucket.
std::shared_ptr<store_backend> make_s3_store(std::string bucket,
                                             std::shared_ptr<s3_credentials> credentials);

}  // namespace troupe::internal
