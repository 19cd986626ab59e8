// For the Python package's troupe-arrow-reader, which is always of the library's own version. So
// these are in no header. A frame that they give lasts until the thread's next call.

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "library/c_api/arguments.hpp"

namespace troupe::internal {
namespace {

void lend_frame(std::string_view bytes, const char** frame, size_t* size) {
  thread_local std::string lent;
  lent = bytes;
  *required(frame, "frame") = lent.data();
  *required(size, "size") = lent.size();
}

std::vector<std::uint32_t> places_of_names(const stored_schema& schema,
                                           std::span<const char* const> names) {
  std::unordered_map<std::string_view, std::uint32_t> known;
  for (std::uint32_t place = 0; place < schema.columns.size(); ++place) {
    if (schema.columns[place].shape != arrow_protocol::column_shape::meaningless)
      known.emplace(schema.columns[place].name, place);
  }
  std::vector<std::uint32_t> places;
  for (const char* const name : names)
    places.push_back(known.at(name));
  return places;
}

}  // namespace
}  // namespace troupe::internal

using namespace troupe::internal;

/// A frame of the kind `schema`.
extern "C" TROUPE_API troupe_status troupe_reader_schema(const troupe_table* table,
                                                         const char** frame, size_t* size) {
  return guarded(
      [&] { lend_frame(encode_schema(required(table, "table")->rows.schema()), frame, size); });
}

/// A frame of the kind `batch`, with as many of the table's first rows as fit.
extern "C" TROUPE_API troupe_status troupe_reader_batch(const troupe_table* table,
                                                        const char* const* columns, size_t count,
                                                        const char** frame, size_t* size) {
  return guarded([&] {
    const imported_table& rows = required(table, "table")->rows;
    frame_encoder frames(rows, places_of_names(rows.schema(), {columns, count}),
                         arrow_protocol::most_batch_rows);
    frames.next();
    lend_frame(frames.frame(), frame, size);
  });
}
