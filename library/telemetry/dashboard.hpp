#pragma once

#include <string>
#include <string_view>

namespace troupe::internal {

/// A whole HTML page, which polls the relative URL `status` and loads nothing else.
std::string dashboard_page();

/// The same page with `status_json` inside it. It makes no request.
std::string report_page(std::string_view status_json);

}  // namespace troupe::internal
