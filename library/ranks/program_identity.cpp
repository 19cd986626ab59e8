#include "library/ranks/program_identity.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <span>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Such an argument may say where the Tracker is, or which attempt this is.
bool is_setting(std::string_view argument) {
  constexpr std::array<std::string_view, 4> prefixes{"troupe_", "rabit_", "dmlc_", "mapred"};
  return argument.find('=') != std::string_view::npos &&
         std::ranges::any_of(prefixes, [name = lower_case(argument)](std::string_view prefix) {
           return name.starts_with(prefix);
         });
}

std::string own_command() {
  std::ifstream words("/proc/self/cmdline");
  std::string word;
  if (!std::getline(words, word, '\0'))
    throw failure("cannot read this program's arguments in /proc; name it in TROUPE_IDENTITY");
  std::string command = std::filesystem::path(word).filename();
  while (std::getline(words, word, '\0')) {
    if (!is_setting(word))
      command += ' ' + word;
  }
  return command;
}

}  // namespace

std::string program_identity(const communicator_options& options) {
  constexpr std::size_t longest = 300;
  std::string text;
  for (const char character : options.identity.empty() ? own_command() : options.identity) {
    if (character >= ' ' && character <= '~')
      text += character;
    else
      text += fmt::format("%{:02X}", static_cast<unsigned char>(character));
  }
  if (text.size() <= longest)
    return text;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{}...{:02x}", text.substr(0, longest - 32),
                     fmt::join(std::span{digest}.first(12), ""));
}

}  // namespace troupe::internal
