#include "config/names.hpp"

#include <gtest/gtest.h>

#include <array>

namespace troupe::internal {
namespace {

constexpr std::array<std::string_view, 5> names{"batch_size", "epochs", "kernel", "lr", "units"};

TEST(names, a_slip_finds_its_name) {
  EXPECT_EQ(nearest_name("unit", names), "units");
  EXPECT_EQ(nearest_name("untis", names), "units");
  EXPECT_EQ(nearest_name("EPOCHS", names), "epochs");
  EXPECT_EQ(nearest_name("batchSize", names), "batch_size");
  EXPECT_EQ(nearest_name("rl", names), "lr");
}

TEST(names, case_is_ignored_in_any_script) {
  constexpr std::array<std::string_view, 2> columns{"город", "\xff\xfe"};
  EXPECT_EQ(nearest_name("ГОРОД", columns), "город");
  EXPECT_EQ(nearest_name("\xff\xfe", columns), "\xff\xfe");
  EXPECT_EQ(nearest_name("", columns), std::nullopt);
}

TEST(names, one_letter_is_no_slip_for_another) {
  EXPECT_EQ(nearest_name("y", std::array<std::string_view, 1>{"0"}), std::nullopt);
}

TEST(names, a_longer_or_shorter_form_finds_its_name) {
  EXPECT_EQ(nearest_name("kernel_size", names), "kernel");
  EXPECT_EQ(nearest_name("num_epochs", names), "epochs");
  EXPECT_EQ(nearest_name("batch", names), "batch_size");
}

TEST(names, the_nearest_of_several_wins) {
  constexpr std::array<std::string_view, 2> timeouts{"start_timeout", "step_timeout"};
  EXPECT_EQ(nearest_name("stop_timeout", timeouts), "step_timeout");
}

TEST(names, an_unrelated_word_gets_the_whole_list) {
  EXPECT_EQ(suggest_name("unit", names), "did you mean \"units\"?");
  EXPECT_EQ(suggest_name("colour", names),
            "the valid names are batch_size, epochs, kernel, lr, units");
  EXPECT_EQ(suggest_name("colour", {}), "none is valid here");
}

TEST(names, an_excerpt_is_one_short_line_of_whole_characters) {
  EXPECT_EQ(excerpt("a\nb\x1b"), "a\\x0ab\\x1b");
  EXPECT_EQ(excerpt(std::string(500, 'x')), std::string(100, 'x') + "...");
  EXPECT_EQ(excerpt(std::string(99, 'x') + "éé"), std::string(99, 'x') + "é...");
}

}  // namespace
}  // namespace troupe::internal
