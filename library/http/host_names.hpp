#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe::internal {

/// Whether a request's `Host` header is an IP address, `localhost` or one of `names`, with any
/// port. The owner of another name may point it at this machine, and a browser would then let
/// that owner's pages read the answers.
bool names_this_server(std::string_view header, const std::vector<std::string>& names);

}  // namespace troupe::internal
