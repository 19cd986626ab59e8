#include "learning/data/arrow/reader_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "config/plain_text.hpp"
#include "config/units.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr std::chrono::milliseconds patience_step{100};

/// A program may have closed its standard streams, whose numbers the child's must not clash with.
file_descriptor above_standard_streams(const file_descriptor& file) {
  return file_descriptor(::fcntl(file.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

/// Returns an `errno`, or 0.
int spawn_reader(std::string program, const file_descriptor& input, const file_descriptor& output,
                 pid_t& child) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, input.number(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, output.number(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, output.number(), STDERR_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  // In a group of its own, it outlasts the Ctrl-C that asks its parent to stop in good order.
  posix_spawnattr_t settings;
  ::posix_spawnattr_init(&settings);
  ::posix_spawnattr_setflags(
      &settings, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&settings, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&settings, &signals);

  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int problem =
      ::posix_spawn(&child, program.c_str(), &files, &settings, arguments.data(), environ);
  ::posix_spawnattr_destroy(&settings);
  ::posix_spawn_file_actions_destroy(&files);
  return problem;
}

std::string describe_wait_status(int status) {
  if (WIFEXITED(status))
    return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  const char* const name = ::sigdescr_np(signal);
  const bool crashed =
      signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGFPE;
  return fmt::format("was ended by signal {} ({}){}{}", signal, name == nullptr ? "unknown" : name,
                     signal == SIGKILL ? ", perhaps for lack of memory" : "",
                     crashed ? ", perhaps because the file is damaged" : "");
}

}  // namespace

reader_process::reader_process(std::filesystem::path program, std::chrono::milliseconds patience)
    : program_(std::move(program)), patience_(patience), parent_(::getpid()) {
  const auto require_success = [this](int problem) {
    if (problem != 0)
      throw fault("cannot be started: " + std::generic_category().message(problem));
  };
  const auto owned = [&](int number) {
    require_success(number < 0 ? errno : 0);
    file_descriptor moved = above_standard_streams(file_descriptor(number));
    require_success(moved.is_open() ? 0 : EMFILE);
    return moved;
  };
  output_ = owned(::memfd_create("troupe-arrow-reader", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  require_success(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0
                                                                                         : errno);
  file_descriptor far_end(ends[1]);
  socket_ = owned(ends[0]);
  require_success(spawn_reader(program_, owned(far_end.release()), output_, child_));
}

reader_process::~reader_process() {
  // If the program waits for all its children, the number may be another process's by now.
  if (child_ == 0 || !is_own() || ::waitpid(child_, nullptr, WNOHANG) != 0)
    return;
  ::kill(child_, SIGKILL);
  while (::waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool reader_process::is_own() const {
  return parent_ == ::getpid();
}

void reader_process::send(arrow_protocol::frame_kind kind, std::string_view content,
                          const file_descriptor* file) {
  arrow_protocol::frame_builder frame;
  frame.put(arrow_protocol::frame_header{.kind = kind,
                                         .size = static_cast<std::uint32_t>(content.size())});
  frame.put_bytes(content);
  std::string bytes = frame.bytes();
  iovec rest{bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &rest, .msg_iovlen = 1};
  if (file != nullptr) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const cmsghdr rights{
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int number = file->number();
    std::memcpy(control.data(), &rights, sizeof rights);
    std::memcpy(control.data() + CMSG_LEN(0), &number, sizeof number);
  }
  while (rest.iov_len > 0) {
    const ssize_t count = ::sendmsg(socket_.number(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
      message.msg_controllen = 0;
    } else if (errno == EAGAIN || errno == EINTR) {
      await(POLLOUT);
    } else if (errno == EPIPE || errno == ECONNRESET) {
      throw cause_of_end();
    } else {
      throw fault("cannot be reached: " + std::generic_category().message(errno));
    }
  }
}

arrow_protocol::frame_kind reader_process::receive(std::string& content) {
  arrow_protocol::frame_header header;
  receive_all(reinterpret_cast<char*>(&header), sizeof header);
  if (header.version != arrow_protocol::version)
    throw fault("is not of this version of Troupe; build it again, as troupe-install-arrow does");
  if (header.size > arrow_protocol::most_frame_bytes)
    throw fault("sent a frame that is too large");
  content.resize(header.size);
  receive_all(content.data(), content.size());
  return header.kind;
}

void reader_process::receive_all(char* out, std::size_t size) {
  for (std::size_t filled = 0; filled < size;) {
    const ssize_t count = ::recv(socket_.number(), out + filled, size - filled, MSG_DONTWAIT);
    if (count > 0)
      filled += count;
    else if (count < 0 && (errno == EAGAIN || errno == EINTR))
      await(POLLIN);
    else
      throw cause_of_end();
  }
}

/// It counts steps and reads no clock, so that time in which this process was stopped is no
/// silence.
void reader_process::await(short event) {
  pollfd watched{socket_.number(), event, 0};
  for (auto left = patience_; left.count() > 0;) {
    const auto began = std::chrono::steady_clock::now();
    if (::poll(&watched, 1, static_cast<int>(patience_step.count())) > 0)
      return;
    const auto waited = std::chrono::steady_clock::now() - began;
    left -= std::min(patience_step, std::chrono::ceil<std::chrono::milliseconds>(waited));
  }
  siginfo_t state{};
  ::waitid(P_PID, child_, &state, WSTOPPED | WNOHANG | WNOWAIT);
  throw fault(
      fmt::format("has said nothing for {}; its process {} {}", format_duration(patience_), child_,
                  state.si_pid == 0 ? "is stuck, on a damaged file or a disk that does not answer"
                                    : "is stopped"));
}

error reader_process::cause_of_end() {
  // A process closes its files a moment before it can be waited for.
  int status = 0;
  pid_t ended = 0;
  for (int tries = 0; tries < 1000 && (ended = ::waitpid(child_, &status, WNOHANG)) == 0; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  if (ended != 0)
    child_ = 0;
  return fault((ended > 0 ? describe_wait_status(status) : "ended before its answer did") +
               last_words());
}

std::string reader_process::last_words() const {
  std::string words(400, '\0');
  words.resize(std::max<ssize_t>(::pread(output_.number(), words.data(), words.size(), 0), 0));
  std::ranges::replace(words, '\n', ' ');
  return trim(words).empty() ? "" : ", and said: " + plain_text(trim(words));
}

error reader_process::fault(std::string_view what) const {
  return failure("the reader {} {}", program_.string(), what);
}

}  // namespace troupe::internal
