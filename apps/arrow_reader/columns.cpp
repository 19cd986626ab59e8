#include "apps/arrow_reader/columns.hpp"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <optional>
#include <utility>

namespace troupe::arrow_reader {
namespace {

using protocol::column_shape;
using protocol::wire_type;

/// The type of the values that a dictionary or an extension stands for.
const arrow::DataType& plain_type(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION)
    return plain_type(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  if (type.id() == arrow::Type::DICTIONARY)
    return plain_type(*static_cast<const arrow::DictionaryType&>(type).value_type());
  return type;
}

bool is_plain_list(arrow::Type::type id) {
  return id != arrow::Type::MAP && (arrow::is_list_like(id) || arrow::is_list_view(id));
}

std::optional<wire_type> wire_type_of(arrow::Type::type id) {
  switch (id) {
    case arrow::Type::NA:
      return wire_type::null;
    case arrow::Type::BOOL:
      return wire_type::boolean;
    case arrow::Type::UINT64:
      return wire_type::unsigned_integer;
    case arrow::Type::HALF_FLOAT:
    case arrow::Type::FLOAT:
      return wire_type::float32;
    case arrow::Type::DOUBLE:
      return wire_type::float64;
    case arrow::Type::DATE32:
    case arrow::Type::DATE64:
      return wire_type::date;
    case arrow::Type::TIMESTAMP:
      return wire_type::timestamp;
    case arrow::Type::STRING:
    case arrow::Type::LARGE_STRING:
    case arrow::Type::STRING_VIEW:
      return wire_type::text;
    case arrow::Type::BINARY:
    case arrow::Type::LARGE_BINARY:
    case arrow::Type::BINARY_VIEW:
    case arrow::Type::FIXED_SIZE_BINARY:
      return wire_type::binary;
    default:
      if (arrow::is_decimal(id))
        return wire_type::text;
      return arrow::is_integer(id) ? std::optional{wire_type::integer} : std::nullopt;
  }
}

int count_leaves(const arrow::DataType& type) {
  const arrow::DataType& plain = plain_type(type);
  int leaves = 0;
  for (const auto& field : plain.fields())
    leaves += count_leaves(*field->type());
  return plain.num_fields() == 0 ? 1 : leaves;
}

/// `outer` is the struct that holds the field, within `lists` lists.
void add_columns(const arrow::Field& field, column outer, int lists, std::vector<column>& out) {
  column added = std::move(outer);
  added.name += (added.path.empty() ? "" : ".") + field.name();
  added.path.push_back(field.name());
  added.type_name = field.type()->ToString().substr(0, 200);
  for (int level = 0; level < lists; ++level)
    added.type_name = "list<" + added.type_name + ">";
  const arrow::DataType* values = &plain_type(*field.type());
  for (; is_plain_list(values->id()); ++lists)
    values = &plain_type(*values->field(0)->type());
  if (const auto type = wire_type_of(values->id()); type && lists <= 1) {
    added.type = *type;
    added.shape = lists == 0 ? column_shape::value : column_shape::list;
  }
  out.push_back(added);
  if (values->id() != arrow::Type::STRUCT || added.path.size() == protocol::most_nesting)
    return;
  for (const auto& member : values->fields()) {
    add_columns(*member, added, lists, out);
    added.leaf += count_leaves(*member->type());
  }
}

}  // namespace

std::vector<column> columns_of(const arrow::Schema& schema) {
  std::vector<column> columns;
  column place;
  for (const auto& field : schema.fields()) {
    add_columns(*field, place, 0, columns);
    ++place.field;
    place.leaf += count_leaves(*field->type());
  }
  return columns;
}

}  // namespace troupe::arrow_reader
