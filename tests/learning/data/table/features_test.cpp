#include <xxhash.h>

#include <array>
#include <cmath>
#include <set>

#include "learning/data/text/row_format.hpp"
#include "tests/learning/base/dice.hpp"
#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::uint64_t key_in(std::string_view feature, std::string_view text) {
  return XXH3_64bits_withSeed(text.data(), text.size(),
                              XXH3_64bits(feature.data(), feature.size()));
}

key_entry entry(std::string_view feature, std::string_view text, float value = 1,
                std::uint32_t field = 0) {
  return {key_in(feature, text), value, field};
}

std::string job_with(const std::string& list, const std::string& more = "") {
  return "'format': 'csv', 'label': 'y', 'features': [" + list + "]" + more;
}

class features : public text_files {
 protected:
  static std::uint32_t place_of(const job_data& data, std::string_view name) {
    const std::vector<source>& sources = data.train->sources();
    return std::ranges::find(sources, name, &source::name) - sources.begin();
  }

  static batch rows_with(const job_data& data, std::string_view name) {
    batch rows;
    if (data.train->sources().at(place_of(data, name)).is_feature)
      rows.wanted_features = {place_of(data, name)};
    batch_reader(data.train, {static_cast<std::uint32_t>(data.train->rows())}, 0, 1).read(0, rows);
    return rows;
  }

  static std::vector<std::vector<key_entry>> keys_of_rows(const job_data& data,
                                                          std::string_view name) {
    const batch rows = rows_with(data, name);
    std::vector<std::vector<key_entry>> result;
    for (std::size_t row = 0; row < rows.rows; ++row) {
      const auto entries = rows.keys[place_of(data, name)].row(row);
      result.emplace_back(entries.begin(), entries.end());
    }
    return result;
  }

  static data_request after(const job_data& earlier) {
    return {label_kind::binary, 0, earlier.preprocessing->to_run_json()};
  }
};

TEST_F(features, of_ids_and_numbers_are_the_short_form) {
  const std::string content = "y,k,x\n1,a,2\n0,b,4\n";
  expect_same(open(content, job_with("{'name': 'k', 'type': 'id'}, "
                                     "{'name': 'x', 'type': 'number', 'transform': 'log1p'}")),
              open(content, job_with("",
                                     ", 'categorical': 'k', 'numeric': 'x', "
                                     "'numeric_transform': 'log1p'")));
}

TEST_F(features, take_a_text_that_spells_a_list_for_an_id_only_in_the_short_form) {
  const std::string content = "y,k\n1,[deleted]\n0,[no such user]\n1,['a' 'b']\n";
  for (const std::string more : {"", ", 'dim': 2"}) {
    const std::string keys = job_with("{'name': 'k', 'type': 'id'" + more + "}");
    EXPECT_THAT(error_from([&] { open(content, keys + ", 'max_bad_rows': 9"); }),
                AllOf(HasSubstr("line 4, column 2"), HasSubstr("list where one value belongs")));
    EXPECT_EQ(stream(open("y,k\n1,a\n", keys), content).size(), 3);
  }
  EXPECT_THAT(keys_of_rows(open(content, job_with("", ", 'categorical': 'k'")), "k").back(),
              ElementsAre(entry("k", "['a' 'b']")));
}

TEST_F(features, pool_the_keys_of_a_list) {
  const std::string content = "y,t,w\n1,a|7.0||NA|a,3|-4|1|1|0\n0,,\n";
  const auto pooled = [&](const std::string& keys) {
    const auto rows = keys_of_rows(
        open(content, job_with("{'name': 't', 'type': 'ids', 'separator': '|'" + keys + "}")), "t");
    EXPECT_THAT(rows[1], IsEmpty());
    return rows[0];
  };
  const auto thrice = [](float value) {
    return ElementsAre(entry("t", "a", value), entry("t", "7", value), entry("t", "a", value));
  };
  const auto weighted = [](float first, float second) {
    return ElementsAre(entry("t", "a", first), entry("t", "7", second));
  };
  EXPECT_THAT(pooled(""), thrice(1));
  EXPECT_THAT(pooled(", 'pooling': 'mean'"), thrice(1 / 3.F));
  EXPECT_THAT(pooled(", 'pooling': 'sqrt'"), thrice(static_cast<float>(1 / std::sqrt(3.0))));
  EXPECT_THAT(pooled(", 'weights': 'w'"), weighted(3, -4));
  EXPECT_THAT(pooled(", 'weights': 'w', 'pooling': 'mean'"), weighted(3 / 7.F, -4 / 7.F));
  EXPECT_THAT(pooled(", 'weights': 'w', 'pooling': 'sqrt'"), weighted(0.6F, -0.8F));
}

TEST_F(features, keep_the_end_of_a_sequence_and_share_keys) {
  const job_data data = open(
      "y,item,seen\n1,a,a b NA c d\n0,b,b\n1,c,\n",
      job_with("{'name': 'seen', 'type': 'sequence', 'separator': ' ', 'length': 3, "
               "'keys_of': 'ITEM'}, {'name': 'item', 'type': 'id', 'dim': 4, 'frozen': true}"));
  EXPECT_THAT(keys_of_rows(data, "seen"),
              ElementsAre(ElementsAre(entry("item", "b"), entry("item", "c", 1, 1),
                                      entry("item", "d", 1, 2)),
                          ElementsAre(entry("item", "b", 1, 2)), IsEmpty()));
  const source_part item{"item", 1, "", 4, true};
  EXPECT_THAT(
      data.train->sources(),
      ElementsAre(source{"categorical", {1}, source_kind::keys, {item}},
                  source{"seen", {3}, source_kind::keys, {{"seen", 3, "item", 4, true}}, true},
                  source{"item", {1}, source_kind::keys, {item}, true}));
}

TEST_F(features, put_numbers_in_buckets) {
  const auto buckets = [&](const std::string& keys) {
    std::string found;
    const job_data data = open("y,x\n1,0\n0,0\n1,0\n0,2\n1,5\n0,\n",
                               job_with("{'name': 'x', 'type': 'bucket', " + keys + "}"));
    for (const auto& row : keys_of_rows(data, "x")) {
      for (const std::string_view text : {"", "0", "1", "2"})
        found += row.at(0).key == key_in("x", text) ? fmt::format("{};", text) : "";
    }
    return found;
  };
  EXPECT_EQ(buckets("'boundaries': [0, 5]"), "1;1;1;1;2;;");
  EXPECT_EQ(buckets("'quantiles': 4"), "0;0;0;1;2;;");
}

TEST_F(features, take_quantiles_from_the_rows_that_train) {
  std::string content = "y,x\n";
  for (int row = 0; row < 256; ++row)
    content += fmt::format("{},{}\n", row % 2, row);
  const job_data data = open(content, job_with("{'name': 'x', 'type': 'bucket', 'quantiles': 128}",
                                               ", 'split': {'test': 0.5}"));
  std::set<std::uint64_t> keys;
  for (const auto& row : keys_of_rows(data, "x"))
    keys.insert(row.at(0).key);
  EXPECT_EQ(keys.size(), 128);
}

TEST_F(features, take_the_parts_of_a_time) {
  std::vector<std::string> parts;
  for (const char* part : {"hour", "weekday", "day", "month"})
    parts.push_back(
        fmt::format("{{'name': '{0}', 'type': 'time', 'column': 't', 'part': '{0}'}}", part));
  const job_data data =
      open("y,t\n1,2024-04-01T00:30:00+02:00\n0,1711924200\n1,31/03/2024 22:30\n0,NaT\n",
           job_with(fmt::format("{}", fmt::join(parts, ","))));
  const auto sunday = ElementsAre(entry("hour", "22"), entry("weekday", "6", 1, 1),
                                  entry("day", "31", 1, 2), entry("month", "3", 1, 3));
  EXPECT_THAT(keys_of_rows(data, "categorical"),
              ElementsAre(sunday, sunday, sunday, Contains(entry("hour", ""))));
}

TEST_F(features, cross_every_key_of_their_members) {
  const job_data data = open("y,k,t\n1,a,p|q\n0,a,\n",
                             job_with("{'name': 'both', 'type': 'cross', 'of': ['k', 't']}, "
                                      "{'name': 't', 'type': 'ids', 'pooling': 'mean'}",
                                      ", 'categorical': 'k'"));
  const auto crossed = [](std::string_view tag) {
    const std::array keys{key_in("k", "a"), key_in("t", tag)};
    return entry("both", {reinterpret_cast<const char*>(keys.data()), sizeof keys}, 0.5);
  };
  EXPECT_THAT(keys_of_rows(data, "both"),
              ElementsAre(ElementsAre(crossed("p"), crossed("q")), IsEmpty()));
}

TEST_F(features, give_numbers_and_vectors_in_the_jobs_order) {
  const job_data data = open("y,a,v,b\n1,1,\"[0.5, nan]\",3\n0,2,,5\n1,3,7 8,\n",
                             job_with("{'name': 'v', 'type': 'vector', 'dim': 2}, "
                                      "{'name': 'z', 'column': 3, 'type': 'number', "
                                      "'transform': 'standardize'}",
                                      ", 'numeric': 'a'"));
  EXPECT_THAT(lines_of(data.train), ElementsAre("1*1 1 0.5 0 -1", "0*1 2 0 0 1", "1*1 3 7 8 0"));
  EXPECT_THAT(rows_with(data, "v").sources[place_of(data, "v")], ElementsAre(0.5, 0, 0, 0, 7, 8));
  EXPECT_THAT(rows_with(data, "z").sources[place_of(data, "z")], ElementsAre(-1, 1, 0));
}

const std::string every_type = job_with(
    "{'name': 'k', 'type': 'id'}, {'name': 't', 'type': 'ids', 'weights': 'w', 'separator': '|'}, "
    "{'name': 's', 'type': 'sequence', 'column': 't', 'length': 2, 'keys_of': 't'}, "
    "{'name': 'x', 'type': 'bucket', 'quantiles': 2}, {'name': 'x', 'type': 'number'}, "
    "{'name': 'd', 'type': 'time', 'part': 'day'}, {'name': 'v', 'type': 'vector', 'dim': 2}, "
    "{'name': 'c', 'type': 'cross', 'of': ['t', 'x', 'd']}",
    ", 'day_first': true, 'group': 'g'");
const std::string every_column =
    "y,k,t,w,x,d,v,g\n1,a,p|q,1|2,3,05/06/2024,1 2,7\n0,,,,,,,7.0\n"
    "1,b,q,4,9,2024-01-02,3 4,8\n";

TEST_F(features, are_read_alike_by_training_scoring_and_programs) {
  const job_data data = open(every_column, every_type);
  const auto model = load_preprocessor(data.preprocessing->to_json());
  EXPECT_EQ(model->to_json(), data.preprocessing->to_json());
  EXPECT_EQ(model->sources(), data.train->sources());
  EXPECT_EQ(stream(data, every_column, {.labelled = true}), lines_of(data.train));
  expect_same(data, open("y;g;k;t;w;x;d;v\n1;7;a;['p' 'q'];[1. 2.];3,0;5 June 2024;[1, 2];\n"
                         "0;7;NA;[];[];;NaT;;\n1;8;b;[\"q\"];4;9;20240102;3|4;\n",
                         every_type));

  const std::vector<std::pair<std::string_view, std::string_view>> cells{
      {"k", "a"}, {"t", "p|q"}, {"w", "1|2"}, {"x", "3"}, {"d", "05/06/2024"}, {"v", "1 2"}};
  batch row;
  row.clear(model->sources().size());
  model->append({cells}, row);
  EXPECT_THAT(model->columns(), ElementsAre("k", "t", "w", "x", "d", "v"));
  EXPECT_EQ(lines_of(row).front().substr(1), lines_of(data.train).front().substr(1));
  EXPECT_THAT(stream(data, "k,t,w,x,d,v\na,p|q,1|2,3,06/05/2024,1 2\n",
                     {.keep = {"t"}, .settings = keys_of("'day_first': false")}),
              ElementsAre(lines_of(row).front() + "|p|q"));
}

TEST_F(features, refuse_damaged_cells_or_give_finite_values) {
  const auto model = open(every_column, every_type).preprocessing;
  int accepted = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    dice roll(seed);
    std::array<std::string, 4> texts{R"(['p\u00f6' np.str_("q")])", "[1, 2e3]",
                                     "Jan 5th, 2024 1:05:07.5 PM +01:00", "0.5 7"};
    std::string& damaged = texts.at(seed % texts.size());
    for (std::size_t left = 1 + roll.below(3); left > 0; --left) {
      damaged.replace(roll.below(damaged.size() + 1), roll.below(4),
                      roll.one_of({"", "'", "\\", "[", "]", ",", " ", ":", "-", "|", "1", "e38",
                                   "99999999999999999999", "\xC3"}));
    }
    const std::vector<std::pair<std::string_view, std::string_view>> cells{
        {"k", "a"}, {"x", "3"}, {"t", texts[0]}, {"w", texts[1]}, {"d", texts[2]}, {"v", texts[3]}};
    batch row;
    row.clear(model->sources().size());
    try {
      model->append({cells}, row);
      ++accepted;
      EXPECT_THAT(lines_of(row).front(), testing::Not(testing::ContainsRegex("inf|nan")))
          << damaged;
    } catch (const error& refused) {
      ASSERT_EQ(refused.kind(), error_kind::bad_input) << damaged;
    }
  }
  EXPECT_GT(accepted, 200);
}

TEST_F(features, carry_the_group_wherever_there_are_labels) {
  const job_data data = open(every_column, every_type);
  const std::uint64_t seven = XXH3_64bits("7", 1);
  EXPECT_THAT(whole_of(data.train).groups, ElementsAre(seven, seven, XXH3_64bits("8", 1)));
  const std::string without = replace_all(every_column, "v,g", "v,other");
  EXPECT_THAT(error_from([&] { stream(data, without, {.labelled = true}); }), HasSubstr("\"g\""));
  EXPECT_EQ(stream(data, without).size(), 3);
}

TEST_F(features, are_surveyed_on_request) {
  const job_data data =
      open(every_column, every_type, {.labels = label_kind::binary, .surveys_features = true});
  const auto listing = std::ranges::find_if(
      data.listings, [](auto& each) { return each.title.starts_with("Features"); });
  ASSERT_NE(listing, data.listings.end());
  EXPECT_THAT(listing->rows, testing::IsSupersetOf(
                                 {ElementsAre("k", "id", "33.3%", "3", R"("a", "", "b")"),
                                  ElementsAre("t", "ids", "33.3%", "2", R"(["p" "q"], [], ["q"])"),
                                  ElementsAre("x", "bucket", "33.3%", "3", "3, missing, 9"),
                                  ElementsAre("x", "number", "33.3%", "-", "3, missing, 9")}));
}

TEST_F(features, refuse_with_place_and_cause) {
  const auto one = [](const std::string& keys) { return job_with("{'name': 'a', " + keys + "}"); };
  const auto two = [](const std::string& first, const std::string& second) {
    return job_with("{'name': 'a', " + first + "}, {'name': 'b', " + second + "}");
  };
  const std::string many = replace_all(std::string(400, 'x'), "x", "1|");
  const std::string lenient = ", 'max_bad_rows': 9";
  for (const auto& [cells, keys, place, cause] : std::vector<refusal>{
           {"1 2 3,", one("'type': 'vector', 'dim': 2"), "train, line 2, column 2 (a)", "3 values"},
           {"1|x,", one("'type': 'vector', 'dim': 2"), "column 2 (a)", "\"x\" is not a finite"},
           {"[1 2],", one("'type': 'number'"), "line 2, column 2", "list where one value"},
           {"p q,", one("'type': 'ids'") + lenient, "line 2, column 2", "separator"},
           {"[[1] [2]],", one("'type': 'ids'"), "line 2, column 2", "list of lists"},
           {std::string(100'000, '|') + ",", one("'type': 'ids'"), "column 2", "limit of 100000"},
           {"p|q,1", one("'type': 'ids', 'weights': 'b'"), "column 3 (b)", "1 weight for the 2"},
           {"p|q,1|", one("'type': 'ids', 'weights': 'b'"), "column 3 (b)", "weight 2"},
           {"03/04/2024,", one("'type': 'time', 'part': 'day'") + lenient, "line 2",
            "data.day_first"},
           {"14102100,", one("'type': 'time', 'part': 'day'") + lenient, "line 2", "unit"},
           {"1.70674E+12,", one("'type': 'time', 'part': 'hour'"), "line 2", "lost digits"},
           {"soon,", one("'type': 'time', 'part': 'day'"), "column 2", "no date"},
           {many + ",", two("'type': 'ids'", "'type': 'cross', 'of': ['a', 'a']"),
            "line 2, column 2", "cross \"b\""},
           {",", two("'type': 'id'", "'type': 'cross', 'of': ['a', 'z']"), "features[1].of",
            "\"z\""},
           {",", two("'type': 'id'", "'type': 'cross', 'of': ['a', 'b']"), "features[1].of",
            "before"},
           {",", two("'type': 'number'", "'type': 'id', 'keys_of': 'a'"), "keys_of", "no keys"},
           {",", one("'type': 'id', 'keys_of': 'item'"), "features[0].keys_of", "no feature"},
           {",", one("'type': 'id', 'keys_of': 'a'"), "features[0].keys_of", "of its own"},
           {",", two("'type': 'id'", "'type': 'id', 'keys_of': 'a', 'dim': 3"), "features[1]",
            "dim"},
           {",", one("'type': 'ids'") + ", 'categorical': 'A'", "features[0].name", "already"},
           {",", one("'type': 'id', 'column': 'y'"), "data.features", "data.label already"},
           {",", one("'type': 'id', 'column': 'z'"), "line 1", "no column \"z\""},
           {",", one("'type': 'bucket'"), "features[0]", "quantiles"},
           {",", one("'type': 'bucket', 'boundaries': [2, 1]"), "boundaries[1]", "ascend"},
           {",", one("'type': 'ids', 'seperator': '|'"), "seperator", "\"separator\""},
       }) {
    EXPECT_THAT(error_from([&, &row = cells, &job = keys] { open("y,a,b\n1," + row + "\n", job); }),
                AllOf(HasSubstr(place), HasSubstr(cause)));
  }
}

TEST_F(features, keep_what_they_learnt_as_others_come_and_go) {
  const std::string bucket = "{'name': 'b', 'type': 'bucket', 'column': 'x', 'quantiles': 2}";
  const std::string number = "{'name': 'x', 'type': 'number', 'transform': 'standardize'}";
  const job_data first =
      open("y,x,k\n1,1,a\n0,3,b\n", job_with(bucket + ", " + number, ", 'categorical': 'k'"));
  const std::string content = "y,x,z\n1,5,1\n0,7,3\n";
  const job_data second =
      open(content, job_with(bucket, ", 'numeric': ['z', 'x'], 'numeric_transform': 'standardize'"),
           after(first));
  const std::string key = fmt::format("0:{}:1", key_in("b", "1"));
  EXPECT_THAT(lines_of(second.train), ElementsAre("1*1 -1 3 " + key, "0*1 1 5 " + key));
  for (const std::string& changed :
       {replace_all(bucket, "2", "3"), replace_all(bucket, "'x'", "'z'"),
        replace_all(bucket, "2", "2, 'dim': 8"), replace_all(number, "standardize", "log1p")}) {
    EXPECT_THAT(error_from([&] { open(content, job_with(changed), after(first)); }),
                HasSubstr("continues"));
  }
  const std::string by_place = "'format': 'csv', 'label': 0, 'header': false, 'categorical': ";
  const job_data unnamed = open("1,a,b\n", by_place + "[1, 2]");
  EXPECT_THAT(error_from([&] { open("1,a,b\n", by_place + "[2]", after(unnamed)); }),
              HasSubstr("keep its place"));
}

TEST_F(features, that_come_and_go_hide_no_row_that_changes_sets) {
  const auto table = [](int first, std::string_view header = "y,a,b,c") {
    std::string content = fmt::format("{}\n", header);
    for (int row = first; row < 400; ++row)
      content += fmt::format("{},{},{},{}\n", row % 2, row, row % 3, row % 5);
    return content;
  };
  const auto reading = [](const std::string& columns) {
    return job_with("", ", 'split': {'test': 0.3}, 'categorical': " + columns);
  };
  job_data earlier = open(table(0), reading("['a', 'b']"));
  for (const char* columns : {"['c', 'b', 'a']", "['c']", "['a', 'b']"}) {
    EXPECT_THAT(error_from([&] { open(table(7), reading(columns), after(earlier)); }),
                HasSubstr("data.split"))
        << columns;
    earlier = open(table(0), reading(columns), after(earlier));
    EXPECT_THAT(earlier.preprocessing->to_json(), testing::Not(HasSubstr("history")));
  }
  EXPECT_THAT(open(table(7, "y,other,b,c"), reading("['b']"), after(earlier)).notes,
              Contains(HasSubstr("no column \"a\", so its rows cannot be compared")));
}

TEST_F(features, take_columns_from_the_names_of_folders) {
  const std::string keys =
      job_with("{'name': 'day', 'type': 'time', 'part': 'weekday'}", ", 'categorical': 'k'");
  std::filesystem::create_directories(folder / "log/k=outer/day=2024-01-01");
  folder.write("log/k=outer/day=2024-01-01/part", "y,k\n1,a\n0,b\n");
  expect_same(open_data(keys_of(keys + ", 'train': 'log'"), {label_kind::binary}),
              open("y,k,day\n1,a,2024-01-01\n0,b,2024-01-01\n", keys));
}

TEST_F(features, of_a_files_pieces_are_those_of_the_whole) {
  const std::string content =
      "Title\r\ny,k\r\n1,a\r\n\r\n0,\"b\n1,c\n\"\r\ny,k\r\n1,\"d\"\"\"\r0,e\n,\n1,f";
  const job_data data = open(content, job_with("", ", 'categorical': 'k', 'quotes': true"));
  const auto reader = static_cast<const row_format&>(*data.preprocessing)
                          .open_rows(folder / train_file, {.set = "train"});
  using found_rows = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
  const auto read = [&](std::uint64_t lines_before, found_rows& out) {
    for (extracted_rows rows; reader->next(2, true, rows) == row_status::row;) {
      for (std::size_t row = 0; row < rows.size(); ++row)
        out.emplace_back(lines_before + rows.lines[row], rows.hashes[row]);
    }
    return reader->report();
  };
  found_rows whole;
  const piece_report expected = read(0, whole);
  ASSERT_EQ(whole.size(), 5);
  for (std::uint64_t bytes = 1; bytes < content.size(); ++bytes) {
    found_rows joined;
    piece_report sum;
    for (const file_piece& piece : reader->cut(bytes)) {
      reader->seek(piece, 1);
      if (reader->report().first != sum.end)
        reader->seek({sum.end, piece.end}, 1);
      const piece_report own = read(sum.lines, joined);
      sum = {0, own.end, sum.lines + own.lines, sum.repeated_headers + own.repeated_headers};
    }
    EXPECT_EQ(joined, whole) << bytes;
    EXPECT_EQ(sum.lines, expected.lines);
    EXPECT_EQ(sum.repeated_headers, 1);
  }
}

}  // namespace
}  // namespace troupe::internal
