#include "actors/monitor/run_tag.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

namespace troupe::internal {

std::string run_tag(std::string_view id) {
  if (id.empty())
    return {};
  constexpr std::size_t tag_bytes = 6;
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  ::EVP_Digest(id.data(), id.size(), digest.data(), nullptr, ::EVP_sha256(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + tag_bytes, ""));
}

}  // namespace troupe::internal
