#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "learning/base/file_io.hpp"
#include "learning/store/s3_bucket.hpp"

namespace troupe::internal {

/// A larger file goes up in parts of this size, or of more if it would need over 10,000.
inline constexpr std::size_t upload_part_bytes = std::size_t{8} << 20U;

/// These are `store_backend`'s `upload` and `discard_uploads`, for multipart uploads.
bool upload_in_parts(s3_bucket& bucket, std::string_view key, const mapped_file& source,
                     std::optional<std::string_view> expected, const patience& waiting);
std::size_t discard_multipart_uploads(s3_bucket& bucket, std::string_view prefix,
                                      const std::function<bool(std::string_view)>& is_dead,
                                      const patience& waiting);

}  // namespace troupe::internal
