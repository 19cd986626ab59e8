#pragma once

#include <memory>
#include <string>

#include "config/option.hpp"

namespace troupe::internal {

extern const text_option encoding_option;

/// Reads `encoding` from a `data` section, as a name that `text_decoder` takes. Empty for UTF-8.
std::string read_encoding(section& options);

/// Turns text of another encoding into UTF-8, a piece at a time.
class text_decoder {
 public:
  /// Takes what `read_encoding` gave.
  explicit text_decoder(const std::string& encoding);

  /// Moves the whole characters at the front of `bytes` to `out`. Returns false if it stopped at
  /// bytes that are no character.
  bool decode(std::string& bytes, std::string& out);

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
  bool is_latin1_;
};

}  // namespace troupe::internal
