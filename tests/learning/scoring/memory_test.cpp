// Tables in memory. tests/python/test_tables.py holds each of Arrow's types to Arrow's own reading.

#include <array>
#include <cerrno>

#include "learning/data/arrow/stored_table.hpp"
#include "learning/scoring/column_converter.hpp"
#include "learning/scoring/predictions.hpp"
#include "learning/scoring/scorer.hpp"
#include "tests/support/small_models.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A record batch for `shop_model`, as a producer would give it. Its `shop` is a dictionary.
class memory_table : public testing::Test {
 protected:
  imported_table import() {
    batches_left = 2;
    ArrowArrayStream stream{[](ArrowArrayStream* self, ArrowSchema* out) {
                              *out = static_cast<memory_table*>(self->private_data)->table_type;
                              return 0;
                            },
                            [](ArrowArrayStream* self, ArrowArray* out) {
                              auto& test = *static_cast<memory_table*>(self->private_data);
                              *out = test.batches_left-- > 0 ? test.rows : ArrowArray{};
                              return out->release == nullptr ? test.last_status : 0;
                            },
                            [](ArrowArrayStream*) { return "the producer gave up"; },
                            [](ArrowArrayStream*) {}, this};
    return {arrow_owned(stream), "X"};
  }

  std::string predict(const row_input& input) const {
    std::string text;
    write_predictions(saved, input, {},
                      *make_result_lines("csv", [&](std::string_view piece) { text += piece; }));
    return text;
  }

  std::string refusal() {
    return error_from([this] { predict(row_input(import())); });
  }

  static void count_release(ArrowArray* batch) { ++*static_cast<int*>(batch->private_data); }

  scratch_folder folder;
  saved_model saved{shop_model("mse").write(folder / "model.safetensors")};
  const std::string expected = "prediction\n1\n10\n1\n10\n";
  int batches_left = 0;
  int last_status = 0;
  int released = 0;

  std::uint8_t second_is_null = 0b101;
  std::array<double, 3> numbers{1, 2, 3};
  std::array<std::int32_t, 4> city_offsets{0, 4, 8, 12};
  std::array<std::int8_t, 3> shop_indices{0, 1, 0};
  std::array<std::int32_t, 3> shop_offsets{0, 1, 2};
  std::array<const void*, 2> x_buffers{&second_is_null, numbers.data()};
  std::array<const void*, 3> city_buffers{nullptr, city_offsets.data(), "OsloOsloRome"};
  std::array<const void*, 2> shop_buffers{nullptr, shop_indices.data()};
  std::array<const void*, 3> name_buffers{nullptr, shop_offsets.data(), "AB"};
  const void* no_nulls = nullptr;

  ArrowArray x{3, 1, 0, 2, 0, x_buffers.data()};
  ArrowArray city{3, 0, 0, 3, 0, city_buffers.data()};
  ArrowArray names{2, 0, 0, 3, 0, name_buffers.data()};
  ArrowArray shop{3, 0, 0, 2, 0, shop_buffers.data(), nullptr, &names};
  std::array<ArrowArray*, 3> columns{&x, &city, &shop};
  /// The last two of the three rows.
  ArrowArray rows{2, 0, 1, 1, 3, &no_nulls, columns.data(), nullptr, count_release, &released};

  ArrowSchema x_type{"g", "x"};
  ArrowSchema city_type{"u", "city"};
  ArrowSchema name_type{"u"};
  ArrowSchema shop_type{.format = "c", .name = "shop", .dictionary = &name_type};
  std::array<ArrowSchema*, 3> types{&x_type, &city_type, &shop_type};
  ArrowSchema table_type{.format = "+s", .n_children = 3, .children = types.data()};
};

TEST_F(memory_table, scores_as_its_stored_file_does_and_releases_each_batch_once) {
  {
    const imported_table table = import();
    EXPECT_EQ(predict(row_input(table)), expected);
    store_table(table, folder / "t.troupe-table", [] {});
    EXPECT_EQ(released, 0);
  }
  EXPECT_EQ(released, 2);
  EXPECT_EQ(predict({folder / "t.troupe-table"}), expected);
}

TEST_F(memory_table, passes_on_its_producers_error) {
  last_status = EIO;
  EXPECT_EQ(refusal(), "X: cannot be read: the producer gave up");
  EXPECT_EQ(released, 2);
}

TEST_F(memory_table, is_refused_if_it_breaks_the_specification) {
  const auto expect_refused = [this](auto& part, auto wrong, const char* words) {
    const auto right = std::exchange(part, wrong);
    EXPECT_THAT(refusal(), HasSubstr(words));
    part = right;
  };
  expect_refused(shop_indices[1], 2, "X, column \"shop\": an offset or an index lies outside");
  expect_refused(shop_indices[1], -1, "lies outside");
  expect_refused(city_offsets[2], 1000, "column \"city\": an offset");
  expect_refused(city_offsets[1], -1, "do not ascend");
  expect_refused(x.length, 2, "lies outside");
  expect_refused(x.offset, -1, "length or offset is wrong");
  expect_refused(x_buffers[1], nullptr, "a buffer is missing");
  expect_refused(city_buffers[2], nullptr, "a buffer is missing");
  expect_refused(city.n_buffers, 2, "a buffer is missing");
  expect_refused(shop.dictionary, nullptr, "an array is missing");
  expect_refused(rows.n_children, 2, "wrong count of children");
  expect_refused(shop_type.format, "g", "indices are no integers");
  expect_refused(x_type.format, "d:5,2,96", "a decimal's format");
  expect_refused(x_type.format, "tDs", "its type duration has no meaning");
  expect_refused(name_type.format, nullptr, "a field has no type");
  expect_refused(table_type.format, "g", "has no columns");
}

TEST_F(memory_table, is_stored_whole_or_not_at_all) {
  const scratch_folder empty;
  EXPECT_THROW(store_table(import(), empty / "t.troupe-table", [] { throw failure("stop"); }),
               error);
  EXPECT_TRUE(std::filesystem::is_empty(empty.path()));
}

TEST_F(memory_table, shows_any_damage_to_its_stored_file) {
  store_table(import(), folder / "t.troupe-table", [] {});
  const std::string whole = contents_of(folder / "t.troupe-table");
  for (std::size_t place = 0; place < whole.size(); place += 3) {
    std::string changed = whole;
    changed[place] ^= 4;
    for (const std::string& bytes : {changed, whole.substr(0, place)}) {
      EXPECT_THAT(error_from([&] { predict({folder.write("bad.troupe-table", bytes)}); }),
                  HasSubstr("; store"));
    }
  }
}

TEST(column_converter, adds_to_a_batch_and_keeps_a_bad_row_to_itself) {
  const scratch_folder folder;
  const saved_model saved(shop_model("mse").write(folder / "model.safetensors"));
  column_converter converter(saved);
  EXPECT_THAT(wanted_names(converter.columns()), ElementsAre("x", "city", "shop"));
  // More rows than are extracted at a time.
  constexpr std::size_t count = 3000;
  column_batch cells{.lines = std::vector<std::uint64_t>(count, 1)};
  for (const std::string_view text : {"1", "Oslo", "A"})
    cells.columns.push_back({.texts = std::vector(count, text)});
  cells.columns[0].texts[2500] = "many";
  cells.problems.push_back({.reason = "is no object", .row = 2600});

  batch rows;
  rows.clear(saved.preprocessing->sources().size());
  for (int call = 0; call < 2; ++call) {
    const std::vector<row_problem> problems = converter.append(cells, rows);
    ASSERT_EQ(problems.size(), 2);
    EXPECT_EQ(std::pair(problems[0].row, problems[0].column), std::pair(2500U, std::string("x")));
    EXPECT_EQ(problems[1].row, 2600);
  }
  EXPECT_EQ(std::ranges::count(rows.weights, 1), 2 * count - 4);
  EXPECT_EQ(rows.weights[count + 2500], 0);
  EXPECT_EQ(std::ranges::count(scorer(saved).predict(rows, 1), 7), 2 * count - 4);
}

}  // namespace
}  // namespace troupe::internal
