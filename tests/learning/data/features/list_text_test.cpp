#include "learning/data/features/list_text.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {
namespace {

std::string items_in(std::string_view text, std::string_view separator = {}) {
  std::vector<std::string_view> items;
  std::deque<std::string> unescaped;
  EXPECT_LE(split_list(text, separator, items, unescaped), list_status::bracketed) << text;
  return fmt::format("{}", fmt::join(items, "/"));
}

list_status status_of_list(std::string_view text, std::string_view separator = {}) {
  std::vector<std::string_view> items;
  std::deque<std::string> unescaped;
  return split_list(text, separator, items, unescaped);
}

TEST(list_text, splits_at_the_separator) {
  EXPECT_EQ(items_in("a b|c||d", "|"), "a b/c//d");
  EXPECT_EQ(items_in("a  b\tc\u00A0d", " "), "a/b/c/d");
  EXPECT_EQ(items_in("a::b:c", "::"), "a/b:c");
  EXPECT_EQ(items_in("[a]|[b]", "|"), "[a]/[b]");
  EXPECT_EQ(items_in("[new] a|b", "|"), "[new] a/b");
}

TEST(list_text, reads_lists_as_programs_write_them) {
  for (const char* separator : {"", "|", ",", " "}) {
    for (const char* text : {"['a b', 'c']", R"(["a b","c"])", "['a b' 'c']", "['a b'\n 'c']",
                             "[a b, c]", "[np.str_('a b'), np.str_('c')]", "[u'a b', u'c',]"})
      EXPECT_EQ(items_in(text, separator), "a b/c") << text;
    for (const char* text :
         {"[1, 20]", "[1,20]", "[ 1 20]", "[ 1. 20.]", "[np.int64(1), np.int64(20)]"})
      EXPECT_EQ(items_in(text, separator), "1/20") << text;
    EXPECT_EQ(items_in("[]", separator), "");
    EXPECT_EQ(items_in("['a,b' None 'c|d']", separator), "a,b/None/c|d");
  }
  EXPECT_EQ(items_in("[New York]"), "New York");
  EXPECT_EQ(items_in("[a|b]", "|"), "a/b");
  EXPECT_EQ(items_in("[Children's, Drama]"), "Children's/Drama");
  EXPECT_EQ(items_in(R"(["Children's", 'a\'\\', "\u00f6\ud83d\ude00", '\xf6'])"),
            "Children's/a'\\/ö😀/ö");
}

TEST(list_text, reads_tuples_sets_and_arrays_of_sql) {
  for (const char* separator : {"", "|", ",", " "}) {
    for (const char* text : {"(1, 20)", "('1', '20')", "{1, 20}", "{'1', '20'}", "{1,20}"})
      EXPECT_EQ(items_in(text, separator), "1/20") << text;
    for (const char* text : {"()", "{}", "set()"})
      EXPECT_EQ(items_in(text, separator), "") << text;
    EXPECT_EQ(items_in("(7,)", separator), "7");
    EXPECT_EQ(status_of_list("{'a': 1}", separator), list_status::nested);
  }
  EXPECT_EQ(items_in(R"({a,"b c"})", ","), "a/b c");
  EXPECT_EQ(items_in("{a,b}", ","), "a/b");
  for (const std::string text : {"(no genres listed)", "(1995)", "(a, b)", "{a}", "(\"a\" b)"})
    EXPECT_EQ(items_in(text, "|"), text);
  EXPECT_EQ(items_in("(1,2)|(3,4)", "|"), "(1,2)/(3,4)");
  EXPECT_EQ(items_in("{a},{b}", ","), "{a}/{b}");
}

TEST(list_text, needs_no_separator_where_it_is_plain) {
  EXPECT_EQ(items_in("a"), "a");
  EXPECT_EQ(items_in("a b|c"), "a b/c");
  for (const char* text : {"1 2.5", "1,2.5", "1;2.5"})
    EXPECT_EQ(items_in(text), "1/2.5");
  for (const char* text : {"a b", "a,b", "1;b"})
    EXPECT_EQ(status_of_list(text), list_status::needs_separator);
}

TEST(list_text, refuses_what_is_no_whole_list) {
  EXPECT_EQ(status_of_list("[[1, 2], [3]]", ","), list_status::nested);
  EXPECT_EQ(status_of_list("[{'a': 1}]"), list_status::nested);
  EXPECT_EQ(status_of_list("[1 2 ... 9]", " "), list_status::abridged);
  for (const char* text : {"['a', 'b", "['a]", "[1, 2", R"(['\q'])", R"(["\ud83d"])"})
    EXPECT_EQ(status_of_list(text, ","), list_status::unclosed) << text;
  EXPECT_EQ(status_of_list(std::string(most_list_values - 1, '|')), list_status::separated);
  EXPECT_EQ(status_of_list(std::string(most_list_values, '|')), list_status::too_long);
}

}  // namespace
}  // namespace troupe::internal
