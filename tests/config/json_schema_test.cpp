#include "config/json_schema.hpp"

#include <gmock/gmock.h>

#include "config/json_text.hpp"
#include "config/part.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

json schema_of(const option_list& keys, const option_list& forms = {}) {
  return json::parse(json_schema("Test", object_option{"", "", keys}, forms));
}

TEST(json_schema, a_key_is_read_and_described_by_one_declaration) {
  constexpr number_option share{"share", "How much.", {0, 1}, 0.5, open_end::most};
  constexpr integer_option count{"count", "How many.", {.least = 1}};
  const json schema = schema_of({share, count});
  EXPECT_EQ(schema.at("properties"), json::parse(R"({
    "share": {"description": "How much.", "type": "number", "minimum": 0, "exclusiveMaximum": 1,
              "default": 0.5},
    "count": {"description": "How many.", "type": "integer", "minimum": 1}})"));
  EXPECT_EQ(schema.at("required"), json::array({"count"}));
  EXPECT_EQ(schema.at("additionalProperties"), false);

  section options = section::parse(R"({"count": 0})");
  EXPECT_EQ(share.read(options), 0.5);
  EXPECT_EQ(error_from([&] { count.read(options); }),
            "count: expected an integer of at least 1, found 0");
  const option_group both{share, count};
  EXPECT_EQ(defaults_of({both}), R"({"share":0.5})");
}

TEST(json_schema, a_part_takes_its_own_keys_and_the_common_ones) {
  static constexpr boolean_option own{"own", "", true};
  constexpr boolean_option common{"common", "", true};
  const selector_option type{"type", "", [] {
                               return std::vector<part_declaration>{{"first", "The first.", {own}}};
                             }};
  EXPECT_EQ(schema_of({type, common}).at("allOf"), json::parse(R"([{
    "if": {"properties": {"type": {"const": "first"}}, "required": ["type"]},
    "then": {"description": "The first.", "additionalProperties": false, "properties": {
      "own": {"type": "boolean", "default": true}, "type": true, "common": true}}}])"));
}

TEST(json_schema, a_deferred_key_needs_its_form) {
  constexpr deferred_option later{"later", ""};
  constexpr boolean_option form{"later", ""};
  EXPECT_EQ(schema_of({later}, {form}).at("definitions"),
            json::parse(R"({"later": {"type": "boolean"}})"));
  EXPECT_THROW(schema_of({later}), error);
}

}  // namespace
}  // namespace troupe::internal
