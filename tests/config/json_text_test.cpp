#include "tests/config/support.hpp"

namespace troupe::internal {
namespace {

using namespace std::string_view_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::string refusal_of_text(std::string_view text) {
  return error_from([&] { parse_job(text, "/jobs"); });
}

TEST(json_text, comments_a_byte_order_mark_and_crlf_are_accepted) {
  auto options = section::parse("\xef\xbb\xbf// one\r\n{/* two */\r\n\"a\": \"x//y\"}\r\n// three");
  EXPECT_EQ(options.text("a"), "x//y");
}

TEST(json_text, a_syntax_error_has_its_file_line_and_column) {
  const scratch_folder folder;
  const auto file = folder.write("job.json", "{\r\n  \"é\" 1\r\n}");
  EXPECT_EQ(error_from([&] { load_job(file); }),
            file.string() + ":2:7: unexpected number literal; expected ':'");
  EXPECT_EQ(refusal_of_text("\xef\xbb\xbf{x}"), "job:1:2: invalid literal");
  EXPECT_THAT(refusal_of_text("{\n\"a\": 1"), StartsWith("job:2:7: unexpected end of input"));
  EXPECT_THAT(refusal_of_text("{} {}"), StartsWith("job:1:4: "));
  EXPECT_THAT(refusal_of_text(R"({"a": 1e999})"), HasSubstr("number overflow"));
}

TEST(json_text, a_trailing_comma_is_pointed_at) {
  EXPECT_EQ(refusal_of_text("{\"a\": 1,\n}"), "job:1:8: JSON allows no comma after the last item");
}

TEST(json_text, a_repeated_key_is_refused_with_its_path) {
  EXPECT_THAT(refusal_of_text(R"({"model": {"layers": [{"a": 1}, [2], {"a": 1, "a": 1}]}})"),
              StartsWith("model.layers[2].a: the key is repeated"));
}

TEST(json_text, other_encodings_are_named) {
  for (const auto text : {"\xff\xfe{\0}\0"sv, "\xfe\xff\0{\0}"sv, "{\0}\0"sv})
    EXPECT_THAT(refusal_of_text(text), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal_of_text("{\"a\": \"\xe9t\xe9\"}"), HasSubstr("ill-formed UTF-8"));
  EXPECT_THAT(refusal_of_text("{}  \0rest"sv), StartsWith("job:1:5: a zero byte"));
}

TEST(json_text, a_job_is_an_object) {
  EXPECT_EQ(refusal_of_text(" \n"), "job: is empty; expected a JSON object");
  EXPECT_EQ(refusal_of_text("[1]"), "job: expected an object, found a list of 1");
}

TEST(json_text, depth_and_size_are_bounded) {
  EXPECT_THAT(refusal_of_text(std::string(1'000'000, '[')), HasSubstr("more than 64 deep"));
  const scratch_folder folder;
  const auto file = folder.write("job.json", "{}");
  std::filesystem::resize_file(file, 17 << 20);
  EXPECT_THAT(error_from([&] { load_job(file); }), HasSubstr("at most 16.0 MiB"));
}

TEST(json_text, an_unreadable_file_is_refused_with_the_cause) {
  const scratch_folder folder;
  EXPECT_THAT(error_from([&] { load_job(folder / "none.json"); }),
              EndsWith("none.json: cannot read the job file: No such file or directory"));
  EXPECT_THAT(error_from([&] { load_job(folder.path()); }), EndsWith("Is a directory"));
}

}  // namespace
}  // namespace troupe::internal
