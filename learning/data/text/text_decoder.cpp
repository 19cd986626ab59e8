#include "learning/data/text/text_decoder.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Null if iconv cannot convert from that encoding.
void* open_converter(const std::string& encoding) {
  // Files that are called Latin-1 are Windows-1252 in practice.
  const bool latin1 = encoding == "latin-1" || encoding == "latin1" || encoding == "iso-8859-1";
  iconv_t converter = ::iconv_open("UTF-8", latin1 ? "WINDOWS-1252" : encoding.c_str());
  return reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter;
}

}  // namespace

std::string read_encoding(section& options) {
  std::string name = lower_case(options.text("encoding"));
  if (name == "utf-8" || name == "utf8" || name == "ascii" || name == "auto")
    return {};
  // After a slash, iconv takes flags that drop or replace characters.
  void* const converter =
      is_printable(name) && name.find('/') == std::string::npos ? open_converter(name) : nullptr;
  if (converter == nullptr) {
    throw options.refuse("encoding",
                         fmt::format("unknown encoding \"{}\"; give a name that `iconv -l` lists, "
                                     "such as \"windows-1252\", \"shift_jis\" or \"utf-16\"",
                                     excerpt(name)));
  }
  ::iconv_close(converter);
  return name;
}

text_decoder::text_decoder(const std::string& encoding)
    : converter_(open_converter(encoding), ::iconv_close) {
  if (!converter_)
    throw failure("cannot decode {}: {}", encoding, std::generic_category().message(errno));
}

bool text_decoder::decode(std::string& bytes, std::string& out) {
  char* from = bytes.data();
  std::size_t left = bytes.size();
  int problem = E2BIG;
  while (problem == E2BIG) {
    std::size_t room = 2 * left + 16;
    out.resize(out.size() + room);
    char* to = out.data() + out.size() - room;
    problem = ::iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX ? errno : 0;
    out.resize(out.size() - room);
  }
  bytes.erase(0, bytes.size() - left);
  return problem != EILSEQ;
}

}  // namespace troupe::internal
