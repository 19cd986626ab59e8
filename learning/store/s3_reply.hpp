#pragma once

#include <pugixml.hpp>

#include <initializer_list>
#include <string>
#include <string_view>

#include "learning/store/http_exchange.hpp"

namespace troupe::internal {

/// What S3 or STS says is wrong. Only its code and message are kept, since the rest of the body may
/// repeat the request, with its token.
struct service_refusal {
  service_refusal() = default;

  /// Each of `secrets` is blotted out.
  service_refusal(const received_reply& reply, std::initializer_list<std::string_view> secrets);

  /// Whether the same request may succeed later.
  bool may_pass() const;

  long status = 0;
  /// Such as `NoSuchKey`. Empty if the body is no error.
  std::string code;
  /// Such as `503 SlowDown (Please reduce your request rate)`.
  std::string text;
};

/// Empty if `body` is no whole XML document.
pugi::xml_document parse_xml(std::string_view body);

/// An ETag without its quotes.
std::string version_of_etag(std::string_view etag);

}  // namespace troupe::internal
