#include "learning/data/libsvm/entry_row.hpp"

#include <xxhash.h>

#include "learning/data/libsvm/entry_words.hpp"

namespace troupe::internal {

void write_entry_row(const label& name, float weight, std::span<const key_entry> entries,
                     bool keeps_content, row_writer& writer, extracted_rows& out) {
  // A sum does not depend on the order of the entries.
  std::uint64_t sum = 0;
  std::size_t cells = 0;
  for (const key_entry& entry : entries) {
    append_entry(entry, out.words);
    sum += entry.value == 0 ? 0 : XXH3_64bits(&entry, sizeof entry);
    cells += entry.value == 0 ? 0 : 1;
  }
  const std::size_t first = out.content.size();
  begin_content(name, weight, out.content);
  append_bytes(sum, out.content);
  const std::uint64_t hash = XXH3_64bits(&out.content[first], out.content.size() - first);
  if (!keeps_content)
    out.content.resize(first);
  writer.end_row({&name, 1}, weight, hash, cells);
}

}  // namespace troupe::internal
