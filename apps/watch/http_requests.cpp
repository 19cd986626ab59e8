#include "apps/watch/http_requests.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <deque>
#include <new>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_body_bytes = std::size_t{64} << 20U;

void require_success(CURLcode code) {
  if (code != CURLE_OK)
    throw failure("cannot ask the nodes: libcurl says: {}", curl_easy_strerror(code));
}

void require_success(CURLMcode code) {
  if (code != CURLM_OK)
    throw failure("cannot ask the nodes: libcurl says: {}", curl_multi_strerror(code));
}

/// Returns how many bytes it took. Any other number than `count` ends the transfer.
std::size_t append_to_body(char* bytes, std::size_t /*one*/, std::size_t count, void* target) {
  std::string& body = *static_cast<std::string*>(target);
  if (body.size() + count > most_body_bytes)
    return 0;
  try {
    body.append(bytes, count);
    return count;
  } catch (const std::bad_alloc&) {
    // No exception may pass through libcurl.
    return 0;
  }
}

http_result::kind outcome_of(CURLcode code) {
  switch (code) {
    case CURLE_OK:
      return http_result::kind::received;
    case CURLE_URL_MALFORMAT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return http_result::kind::refused;
    case CURLE_WRITE_ERROR:
      return http_result::kind::too_long;
    default:
      return http_result::kind::broken;
  }
}

}  // namespace

struct http_requests::state {
  struct transfer {
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
    http_result result;
  };

  void note_ended_transfers() {
    int left = 0;
    while (const CURLMsg* const ended = curl_multi_info_read(multi.get(), &left)) {
      const auto own = std::ranges::find(transfers, ended->easy_handle,
                                         [](const transfer& each) { return each.handle.get(); });
      own->result.outcome = outcome_of(ended->data.result);
      curl_easy_getinfo(ended->easy_handle, CURLINFO_RESPONSE_CODE, &own->result.code);
    }
  }

  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(),
                                                              curl_multi_cleanup};
  /// libcurl has the addresses of their bodies, so they must not move.
  std::deque<transfer> transfers;
};

http_requests::http_requests() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  require_success(initialised);
  state_ = std::make_unique<state>();
  if (!state_->multi)
    throw std::bad_alloc();
}

http_requests::~http_requests() {
  for (const state::transfer& each : state_->transfers)
    curl_multi_remove_handle(state_->multi.get(), each.handle.get());
}

void http_requests::start(const address& server, const std::string& path) {
  state::transfer& added = state_->transfers.emplace_back();
  const auto set = [&added](CURLoption name, auto value) {
    require_success(curl_easy_setopt(added.handle.get(), name, value));
  };
  set(CURLOPT_URL, fmt::format("http://{}{}", to_string(server), path).c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http");
  // An empty proxy overrides the environment's.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  // Without it, cutting a request off would wait for the lookup of its name.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_WRITEFUNCTION, append_to_body);
  set(CURLOPT_WRITEDATA, &added.result.body);
  require_success(curl_multi_add_handle(state_->multi.get(), added.handle.get()));
}

void http_requests::wait(std::size_t count, time_point deadline) {
  for (std::size_t ended = 0;;) {
    int running = 0;
    require_success(curl_multi_perform(state_->multi.get(), &running));
    state_->note_ended_transfers();
    while (ended < count && result(ended).outcome != http_result::kind::pending)
      ++ended;
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (ended == count || left.count() <= 0)
      return;
    require_success(
        curl_multi_poll(state_->multi.get(), nullptr, 0, static_cast<int>(left.count()), nullptr));
  }
}

const http_result& http_requests::result(std::size_t number) const {
  return state_->transfers.at(number).result;
}

}  // namespace troupe::internal
