#include "learning/data/file_names.hpp"

#include <fmt/format.h>

#include "config/names.hpp"

namespace troupe::internal {

bool has_suffix(const std::filesystem::path& file, std::string_view suffixes) {
  std::filesystem::path name = lower_case(file.filename().native());
  const auto ends_in = [&name](std::string_view list) {
    return name.has_extension() &&
           fmt::format("{} ", list).find(name.extension().native() + ' ') != std::string::npos;
  };
  while (ends_in(".gz .gzip .zst .zstd .bz2 .xz .lz4 .zip .tar .tgz"))
    name.replace_extension();
  return ends_in(suffixes);
}

}  // namespace troupe::internal
