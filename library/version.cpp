#include "library/version.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <span>

namespace troupe::internal {
namespace {

/// Looks through the notes of the first object, which is the program.
int find_build_id(dl_phdr_info* program, std::size_t /*size*/, void* result) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
    const auto* next = reinterpret_cast<const unsigned char*>(program->dlpi_addr + segment.p_vaddr);
    const unsigned char* const end = next + segment.p_memsz;
    while (segment.p_type == PT_NOTE && next + sizeof(ElfW(Nhdr)) <= end) {
      const auto* const note = reinterpret_cast<const ElfW(Nhdr)*>(next);
      const unsigned char* const content = next + sizeof *note + padded(note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID)
        *static_cast<std::string*>(result) =
            fmt::format(" ({:02x})",
                        fmt::join(content, content + std::min<std::size_t>(note->n_descsz, 6), ""));
      next = content + padded(note->n_descsz);
    }
  }
  return 1;
}

}  // namespace

const char* version() {
  return TROUPE_VERSION;
}

std::string build_name() {
  std::string id;
  dl_iterate_phdr(find_build_id, &id);
  return version() + id;
}

}  // namespace troupe::internal
