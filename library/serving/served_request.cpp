#include "library/serving/served_request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "config/names.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// The JSON parser reads this far past a body's end, and would copy one that has no such room.
constexpr std::size_t body_padding = 64;

constexpr const char* json_type = "application/json";

bool is_own_page(std::string_view path) {
  return path == "/healthz" || path == "/metrics";
}

std::string_view route_label(std::string_view path) {
  if (is_health_path(path))
    return "health";
  return path == "/metrics" ? "metrics" : route_name(path);
}

http_refusal out_of_room() {
  return {503, "the server holds as many large requests as it can; try again later"};
}

}  // namespace

request_context::request_context(const serving_limits& given, access_rules rules,
                                 serving_metrics& figures, const std::function<void()>& on_answered)
    : limits(given),
      access(std::move(rules)),
      metrics(figures),
      budget(std::max<std::size_t>(16 * limits.most_body_bytes, 16 << 20)),
      small("troupe-small", limits.threads, metrics, on_answered),
      large("troupe-large", limits.threads, metrics, on_answered) {}

std::unique_ptr<http_request> served_request::open(request_context& context, http_client& client) {
  auto request = std::make_unique<served_request>(context, client);
  if (const auto refusal = request->refusal_by_headers()) {
    request->refuse(*refusal);
    return nullptr;
  }
  return request;
}

served_request::served_request(request_context& context, http_client& client)
    : exchange{.method = std::string(client.method()), .path = std::string(client.path())},
      context_(context),
      client_(client),
      // Some of those that only read come without the token.
      most_bytes_(client.only_reads() ? std::min(context.limits.most_body_bytes, most_batch_bytes)
                                      : context.limits.most_body_bytes),
      memory_(context.budget, client) {
  ++context_.partial_requests;
  context_.last_input = began_;
}

served_request::~served_request() {
  --(is_whole_ ? context_.whole_requests : context_.partial_requests);
}

std::optional<http_refusal> served_request::refusal_by_headers() {
  if (auto refusal = context_.access.refusal_of(client_))
    return refusal;
  if (const auto coding = client_.header("Content-Encoding");
      coding && lower_case(*coding) != "identity")
    return http_refusal{415, "send the body as plain JSON, without a Content-Encoding"};
  if (client_.header("Inference-Header-Content-Length"))
    return http_refusal{400, "tensors must be JSON; set binary_data=False for each input"};
  // The daemon has refused any that is not a number.
  const std::string_view length = client_.header("Content-Length").value_or("0");
  std::from_chars(length.data(), length.data() + length.size(), announced_bytes_);
  if (announced_bytes_ > most_bytes_)
    return too_large();
  if (announced_bytes_ > most_batch_bytes && !context_.budget.make_room(announced_bytes_))
    return out_of_room();
  return std::nullopt;
}

http_refusal served_request::too_large() const {
  return {413, fmt::format("the body is larger than {}; {}", format_size(most_bytes_),
                           client_.only_reads()
                               ? "send rows with POST"
                               : "send fewer rows at a time, or raise the server's --max-body")};
}

void served_request::on_body(std::string_view piece) {
  context_.last_input = http_clock::now();
  const std::size_t size = body.size() + piece.size();
  const bool is_large = size > most_batch_bytes;
  if (size > most_bytes_ || (is_large && !context_.budget.make_room(piece.size()))) {
    refuse(size > most_bytes_ ? too_large() : out_of_room());
    return;
  }
  // A large body gets its room only once it has begun to come.
  const std::size_t expected =
      is_large ? announced_bytes_ : std::min(announced_bytes_, most_batch_bytes);
  body.reserve(std::max(size, expected) + body_padding);
  body.append(piece);
  if (is_large)
    memory_.hold_in_transfer(size);
}

void served_request::on_end() {
  if (std::exchange(is_whole_, true)) {
    respond(json_type);
    return;
  }
  --context_.partial_requests;
  ++context_.whole_requests;
  if (is_own_page(path))
    answer_own_page();
  else if (context_.is_draining && path == "/v2/health/ready")
    refuse({503, "the server is stopping"});
  else
    join_queue();
}

void served_request::answer_own_page() {
  if (!client_.only_reads()) {
    allow = "GET, HEAD";
    refuse({405, fmt::format("{} takes only GET and HEAD", path)});
  } else if (path == "/healthz") {
    status = context_.is_draining ? 503 : 200;
    reply = context_.is_draining ? "stopping\n" : "ok\n";
    respond(plain_text_type);
  } else {
    context_.small.report_keys();
    context_.large.report_keys();
    reply = context_.metrics.text(context_.clients,
                                  context_.small.waiting() + context_.large.waiting());
    respond(prometheus_text_type);
  }
}

void served_request::join_queue() {
  scoring_pool& pool = body.size() > most_batch_bytes ? context_.large : context_.small;
  // A server that failed its probes whenever it was busy would be restarted for that.
  if (pool.waiting() >= context_.limits.most_waiting && !is_health_path(path)) {
    refuse({503, fmt::format("the queue is full, with {}; try again later",
                             count_of(context_.limits.most_waiting, "request"))});
    return;
  }
  memory_.end_transfer();
  pool.add(*this);
  client_.suspend();
}

void served_request::refuse(const http_refusal& refusal) {
  status = refusal.status;
  reply = error_reply(refusal.cause);
  respond(json_type);
}

void served_request::respond(const char* content_type) {
  std::string().swap(body);
  memory_.release();
  if (reply.size() > most_batch_bytes) {
    context_.budget.make_room(reply.size());
    memory_.hold_in_transfer(reply.size());
  }
  http_response response(std::move(reply), content_type);
  if (!allow.empty())
    response.add_header("Allow", std::string(allow).c_str());
  if (status == 401)
    response.add_header("WWW-Authenticate", "Bearer");
  if (status == 503)
    response.add_header("Retry-After", "1");
  if (context_.is_draining)
    response.add_header("Connection", "close");
  client_.respond(status, response);
  context_.metrics.add_request(route_label(path), status,
                               std::chrono::duration<double>(http_clock::now() - began_).count());
}

}  // namespace troupe::internal
