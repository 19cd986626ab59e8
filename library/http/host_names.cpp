#include "library/http/host_names.hpp"

#include <algorithm>

#include "config/address.hpp"
#include "config/error.hpp"

namespace troupe::internal {

bool names_this_server(std::string_view header, const std::vector<std::string>& names) {
  try {
    const std::string host = parse_address(header, "Host").host;
    return is_literal(host) || host == "localhost" || std::ranges::count(names, host) > 0;
  } catch (const error&) {
    return false;
  }
}

}  // namespace troupe::internal
