#include "learning/data/text/text_decoder.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Files that are called Latin-1 are Windows-1252 in practice.
bool is_latin1(const std::string& encoding) {
  return encoding == "latin-1" || encoding == "latin1" || encoding == "iso-8859-1";
}

/// Null if iconv cannot convert from that encoding.
void* open_converter(const std::string& encoding) {
  iconv_t converter =
      ::iconv_open("UTF-8", is_latin1(encoding) ? "WINDOWS-1252" : encoding.c_str());
  return reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter;
}

}  // namespace

constinit const text_option encoding_option{
    "encoding",
    "The text's encoding, by any name that iconv -l lists.",
    "utf-8",
    {.pattern = "^[A-Za-z0-9][A-Za-z0-9_.:-]*$",
     .examples = {"utf-8", "latin-1", "windows-1252", "windows-1251", "shift_jis"}}};

std::string read_encoding(section& options) {
  std::string name = lower_case(encoding_option.read(options));
  if (name == "utf-8" || name == "utf8" || name == "ascii" || name == "auto")
    return {};
  // iconv passes over other characters, and after a slash takes flags that drop or replace some.
  const bool is_name =
      !name.empty() &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.:-") == std::string::npos;
  void* const converter = is_name ? open_converter(name) : nullptr;
  if (converter == nullptr) {
    throw options.refuse(encoding_option,
                         fmt::format("unknown encoding \"{}\"; give a name that `iconv -l` lists, "
                                     "such as \"windows-1252\", \"shift_jis\" or \"utf-16\"",
                                     excerpt(name)));
  }
  ::iconv_close(converter);
  return name;
}

text_decoder::text_decoder(const std::string& encoding)
    : converter_(open_converter(encoding), ::iconv_close), is_latin1_(is_latin1(encoding)) {
  if (!converter_)
    throw failure("cannot decode {}: {}", encoding, std::generic_category().message(errno));
}

bool text_decoder::decode(std::string& bytes, std::string& out) {
  char* from = bytes.data();
  std::size_t left = bytes.size();
  int problem = E2BIG;
  while (problem == E2BIG) {
    std::size_t room = std::min<std::size_t>(2 * left + 16, 4096);
    out.resize(out.size() + room);
    char* to = out.data() + out.size() - room;
    problem = ::iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX ? errno : 0;
    out.resize(out.size() - room);
    // The five bytes that Windows-1252 leaves open are control characters in Latin-1.
    if (problem == EILSEQ && is_latin1_) {
      out.append({'\xC2', *from++});
      --left;
      problem = E2BIG;
    }
  }
  bytes.erase(0, bytes.size() - left);
  return problem != EILSEQ;
}

}  // namespace troupe::internal
