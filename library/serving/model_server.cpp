#include "library/serving/model_server.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>

#include "actors/runtime/log.hpp"
#include "config/error.hpp"
#include "config/names.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

/// Longer than load balancers keep an idle connection, so that it is they who close it.
constexpr auto longest_client_silence = std::chrono::seconds(75);

/// Kubernetes kills a process 30 s after its SIGTERM.
constexpr auto longest_drain = std::chrono::seconds(20);

listener listen_if_safe(const server_options& options) {
  const bool has_token = !options.token_file.empty();
  const bool has_tls = !options.certificate_file.empty();
  if (!is_loopback(options.listen.host) && !(has_token && has_tls) && !options.is_insecure) {
    throw bad_input(
        "--listen {} is beyond loopback, and so needs a token and TLS: add {}{}{}, or say with "
        "--insecure that every host of the network is trusted",
        to_string(options.listen), has_token ? "" : "--token-file",
        has_token || has_tls ? "" : ", ", has_tls ? "" : "--tls-cert and --tls-key");
  }
  return {options.listen, "the server"};
}

/// Leaves files for loading models, and for the daemon's other sockets.
std::size_t clients_within_file_limit() {
  constexpr rlim_t most_clients = 4096;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 2 * most_clients));
  ::setrlimit(RLIMIT_NOFILE, &files);
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min(most_clients, files.rlim_cur / 2);
}

http_daemon start_daemon(const server_options& options, listener socket, http_handler handler) {
  http_settings settings{.most_clients = clients_within_file_limit(),
                         .longest_silence = longest_client_silence,
                         .buffer_bytes = 16 << 10};
  if (options.certificate_file.empty())
    return {std::move(socket), std::move(settings), std::move(handler)};
  settings.tls = {std::string(mapped_file(options.certificate_file).text()),
                  std::string(mapped_file(options.key_file).text())};
  try {
    return {std::move(socket), std::move(settings), std::move(handler)};
  } catch (const error& cause) {
    if (shortage_behind(cause))
      throw;
    throw bad_input(
        "--tls-cert {} and --tls-key {} must be a certificate and its key, as PEM and with no "
        "passphrase: {}",
        options.certificate_file.string(), options.key_file.string(), cause.what());
  }
}

std::vector<std::string> own_names(const server_options& options) {
  std::vector<std::string> names = options.allowed_hosts;
  if (!is_literal(options.listen.host) && options.listen.host != "localhost")
    names.push_back(options.listen.host);
  return names;
}

}  // namespace

model_server::model_server(const server_options& options, serving_metrics& metrics)
    : model_server(options, metrics, listen_if_safe(options)) {}

model_server::model_server(const server_options& options, serving_metrics& metrics, listener socket)
    : url_((options.certificate_file.empty() ? "http://" : "https://") + to_string(socket.bound())),
      context_(options.limits, {socket.bound(), own_names(options), options.token_file}, metrics,
               [this] { daemon_.wake(); }),
      daemon_(start_daemon(options, std::move(socket), [this](http_client& client) {
        context_.clients = daemon_.client_count();
        return served_request::open(context_, client);
      })) {}

model_server::~model_server() {
  // Their threads use the daemon and its requests.
  context_.small.stop();
  context_.large.stop();
}

void model_server::serve(const std::shared_ptr<const served_model>& model) {
  context_.small.serve(model);
  context_.large.serve(model);
}

void model_server::run() {
  ::pthread_setname_np(::pthread_self(), "troupe-http");
  while (!is_told_to_stop_) {
    serve_ready();
    daemon_.wait();
  }
  drain();
}

void model_server::stop() {
  is_told_to_stop_ = true;
  daemon_.wake();
}

void model_server::serve_ready() {
  for (scoring_pool* pool : {&context_.small, &context_.large}) {
    for (exchange* answered : pool->take_answered())
      static_cast<served_request*>(answered)->on_answered();
  }
  daemon_.run();
  context_.small.submit();
  context_.large.submit();
}

void model_server::drain() {
  context_.is_draining = true;
  daemon_.stop_listening();
  log_info("stopping, once the requests that have begun are answered");
  auto now = context_.last_input = http_clock::now();
  const auto deadline = now + longest_drain;
  for (;; daemon_.wait(now + std::chrono::milliseconds(50))) {
    serve_ready();
    now = http_clock::now();
    if (is_drained(now) || now >= deadline)
      break;
  }
  if (const std::size_t left = context_.partial_requests + context_.whole_requests; left > 0)
    log_warning("stopped with {} unfinished", count_of(left, "request"));
}

/// A client with an open connection may be about to send a request, which closing would lose. So it
/// gets a moment to do so, and is then told to close.
bool model_server::is_drained(http_clock::time_point now) const {
  const std::chrono::seconds patience(context_.partial_requests > 0 ? 5 : 1);
  return daemon_.client_count() == 0 ||
         (context_.whole_requests == 0 && now - context_.last_input >= patience);
}

}  // namespace troupe::internal
