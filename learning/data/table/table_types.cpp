#include "learning/data/table/table_types.hpp"

#include <algorithm>
#include <vector>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {

static std::vector<table_type> table_types() {
  std::vector<table_type> types;
  return types;
}

const table_type* table_type_of(const std::filesystem::path& /*file*/, std::string_view given) {
  static const std::vector<table_type> types = table_types();
  const auto found = std::ranges::find(types, given, &table_type::name);
  if (found != types.end())
    return &*found;
  if (!given.empty() && given != "csv")
    throw bad_input("data.format: \"{}\" is no format of tables", excerpt(given));
  return nullptr;
}

}  // namespace troupe::internal
