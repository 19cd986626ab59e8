#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

#include "config/error.hpp"
#include "learning/base/file_io.hpp"
#include "learning/data/arrow/protocol.hpp"

namespace troupe::internal {

/// A running troupe-arrow-reader, which ends with this object or this process. It needs no signal
/// handler and raises no signal. Errors are `failure`, say what became of the reader, and leave it
/// unusable.
class reader_process {
 public:
  /// `patience` is how long it may be silent while an answer is due.
  explicit reader_process(std::filesystem::path program,
                          std::chrono::milliseconds patience = std::chrono::minutes(1));
  reader_process(const reader_process&) = delete;
  reader_process& operator=(const reader_process&) = delete;
  ~reader_process();

  /// False in a fork of the process that started it, which must not use it.
  bool is_own() const;

  /// The reader gets a copy of `file`, if one is given.
  void send(arrow_protocol::frame_kind kind, std::string_view content,
            const file_descriptor* file = nullptr);

  arrow_protocol::frame_kind receive(std::string& content);

  /// `<program> <what>`.
  error fault(std::string_view what) const;

 private:
  void await(short event);
  void receive_all(char* out, std::size_t size);
  error cause_of_end();
  std::string last_words() const;

  std::filesystem::path program_;
  std::chrono::milliseconds patience_;
  file_descriptor socket_;
  /// Its standard output and error, in memory.
  file_descriptor output_;
  pid_t parent_;
  /// 0 once it has been waited for.
  pid_t child_ = 0;
};

}  // namespace troupe::internal
