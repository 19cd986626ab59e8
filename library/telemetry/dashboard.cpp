#include "library/telemetry/dashboard.hpp"

namespace troupe::internal {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view page_template =
#include "dashboard_page.inc"
    ""sv;

constexpr std::string_view status_slot = "{{status}}";
constexpr std::size_t status_offset = page_template.find(status_slot);
static_assert(status_offset != std::string_view::npos);

}  // namespace

std::string dashboard_page() {
  return report_page("null");
}

std::string report_page(std::string_view status_json) {
  std::string page(page_template.substr(0, status_offset));
  // Only a `<` can end a script element or change how it is parsed, and JSON has it only in
  // strings, where the escape means the same.
  for (const char character : status_json) {
    if (character == '<')
      page += "\\u003c";
    else
      page += character;
  }
  page += page_template.substr(status_offset + status_slot.size());
  return page;
}

}  // namespace troupe::internal
