// A typed value means what its text in a CSV file does.

#include "learning/data/features/column_cells.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

namespace troupe::internal {
namespace {

class typed_cells : public testing::Test {
 protected:
  column_cells cells_of(const typed_column& column) const {
    return {column, decimal_style::point, rules, notation};
  }

  /// What the first cell is as a key, a number, a time and a list.
  std::string meanings(const typed_column& column) const {
    const column_cells cells = cells_of(column);
    std::string storage;
    const auto attempt = [](auto read) -> std::string {
      try {
        return read();
      } catch (const cell_problem&) {
        return "bad";
      }
    };
    return fmt::format(
        "{} {} {} {}",
        attempt([&] { return std::string(cells.category(cells.single(0), storage)); }),
        attempt([&] {
          const parsed_number number = cells.number(cells.single(0));
          return number.status == number_status::fine ? fmt::to_string(number.value) : "missing";
        }),
        attempt([&] {
          const auto time = cells.time(cells.single(0), {});
          return time ? spell_time(*time, true) : "missing";
        }),
        attempt([&] {
          list_storage items;
          const auto [listed, values] = cells.list(0, "|", items);
          std::string joined;
          for (std::size_t value = values.first; value < values.end(); ++value)
            joined.append(listed.category(value, storage)).append("/");
          return joined;
        }));
  }

  cell_rules rules{reading_rules::canonical};
  cell_notation notation;
};

TEST_F(typed_cells, mean_what_pandas_would_write_for_them) {
  using enum value_type;
  const std::vector<std::pair<typed_column, std::string_view>> pairs{
      {{.type = integer, .integers = {7}}, "7.0"},
      {{.type = integer, .integers = {-1}}, "-1"},
      {{.type = integer, .integers = {1'706'738'700'123'456'789}}, "1706738700123456789"},
      {{.type = unsigned_integer, .integers = {-1}}, "18446744073709551615"},
      {{.type = integer, .integers = {7}, .nulls = {1}}, ""},
      {{.type = float64, .reals = {7}}, "7"},
      {{.type = float64, .reals = {-0.0}}, "-0.0"},
      {{.type = float64, .reals = {1e-5}}, "1e-05"},
      {{.type = float64, .reals = {1'706'738'700.5}}, "1706738700.5"},
      {{.type = float64, .reals = {1.2345678901234567e18}}, "1.2345678901234568e+18"},
      {{.type = float64, .reals = {1e39}}, "1e+39"},
      {{.type = float64, .reals = {std::nan("")}}, ""},
      {{.type = float64, .reals = {HUGE_VAL}}, "inf"},
      {{.type = float32, .reals = {0.1F}}, "0.1"},
      {{.type = float32, .reals = {123'456'792.F}}, "1.2345679e+08"},
      {{.type = boolean, .integers = {1}}, "True"},
      {{.type = date, .integers = {19'753}}, "2024-01-31"},
      {{.type = timestamp, .integers = {1'706'738'700'000'000}}, "2024-01-31 22:05:00"},
      {{.texts = {" NA "}}, ""},
  };
  for (const char* missing : {"{}", R"({"missing": ["-1", "NA"]})"}) {
    section keys = section::parse(missing);
    rules.read(keys);
    for (const auto& [typed, written] : pairs)
      EXPECT_EQ(meanings(typed), meanings({.texts = {written}})) << missing;
  }
  EXPECT_EQ(meanings(pairs[0].first), "7 7 bad 7/");
}

TEST_F(typed_cells, that_are_lists_suit_only_features_of_lists) {
  const typed_column list{.type = value_type::float64,
                          .reals = {7, 0, 2.5},
                          .nulls = {0, 1, 0},
                          .shapes = {cell_shape::list},
                          .ends = {3}};
  EXPECT_EQ(meanings(list), "bad bad bad 7//2.5/");
  EXPECT_THAT(meanings({.texts = {"[7.0, nan, 2.5]"}}), testing::EndsWith(" 7//2.5/"));
  EXPECT_EQ(cells_of(list).spell(0), "[7,null,2.5]");
  EXPECT_EQ(meanings({.shapes = {cell_shape::nested}, .ends = {0}}), "bad bad bad bad");
}

}  // namespace
}  // namespace troupe::internal
