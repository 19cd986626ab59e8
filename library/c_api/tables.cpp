#include <utility>

#include "learning/data/arrow/stored_table.hpp"
#include "library/c_api/arguments.hpp"

using namespace troupe::internal;

troupe_status troupe_table_from_arrow(ArrowArrayStream* stream, const char* name,
                                      troupe_table** table) {
  return guarded([&] {
    arrow_owned<ArrowArrayStream> taken(*required(stream, "stream"));
    required(table, "table");
    *table = new troupe_table{imported_table(std::move(taken), required(name, "name"))};
  });
}

troupe_status troupe_table_store(const troupe_table* table, const char* path, const int* stop) {
  return guarded([&] {
    store_table(required(table, "table")->rows, required(path, "path"),
                [stop] { stop_if_asked(stop); });
  });
}

void troupe_table_free(troupe_table* table) {
  delete table;
}
