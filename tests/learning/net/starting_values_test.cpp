#include "learning/net/starting_values.hpp"

#include <limits>

#include "tests/support/opened_weights.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tensor_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<parameter> model() {
  return {{"fc1.weight", {2, 3}, 0, 0.5F}, {"fc1.bias", {2}, 0, 0.5F}, {"fc2.weight", {4}, 1, 1}};
}

starting_values start_from(const std::vector<std::filesystem::path>& files) {
  return {model(), 7, opened_weights(files)};
}

std::vector<float> values_of(const starting_values& start, std::size_t tensor) {
  std::vector<float> values(element_count(model()[tensor].dimensions));
  start.read(tensor, 0, std::span{values}.first(1));
  start.read(tensor, 1, std::span{values}.subspan(1));
  return values;
}

std::vector<float> seeded_values_of(std::size_t tensor) {
  std::vector<float> values(element_count(model()[tensor].dimensions));
  initial_values(model()[tensor], 7, 0, values);
  return values;
}

std::filesystem::path write_filled(const std::filesystem::path& file,
                                   const std::vector<tensor_header>& tensors, float value) {
  write_safetensors(file, tensors, {}, [&](auto, auto out) { std::ranges::fill(out, value); });
  return file;
}

TEST(starting_values, are_seeded_without_files) {
  const starting_values start = start_from({});
  EXPECT_EQ(values_of(start, 0), seeded_values_of(0));
  EXPECT_TRUE(start.report().empty());
  EXPECT_EQ(start.fingerprint(), 0U);
}

TEST(starting_values, come_from_the_last_file_that_has_them) {
  const scratch_folder folder;
  const auto first =
      write_filled(folder / "a", {{"fc1.weight", {2, 3}}, {"fc1.bias", {2}}, {"old", {1}}}, 1);
  const auto second = write_filled(folder / "b", {{"fc1.bias", {2}}}, 2);
  const auto third = write_filled(folder / "c", {}, 3);
  const starting_values start = start_from({first, second, third});
  EXPECT_THAT(values_of(start, 0), Each(1));
  EXPECT_THAT(values_of(start, 1), Each(2));
  EXPECT_EQ(values_of(start, 2), seeded_values_of(2));
  EXPECT_THAT(start.report(), ElementsAre("loaded from " + first.string() + ": fc1.weight",
                                          "in " + first.string() + " but not in the model: old",
                                          "loaded from " + second.string() + ": fc1.bias",
                                          "loaded from " + third.string() + ": nothing",
                                          "in no file, so started from the seed: fc2.weight"));
}

TEST(starting_values, shorten_a_long_list_of_names) {
  const scratch_folder folder;
  std::vector<tensor_header> tensors(100);
  for (std::size_t index = 0; index < tensors.size(); ++index)
    tensors[index].name = std::to_string(index);
  EXPECT_THAT(start_from({write_filled(folder / "a", tensors, 1)}).report().at(1),
              testing::EndsWith(" and 88 more"));
}

TEST(starting_values, have_a_fingerprint_of_the_values_taken) {
  const scratch_folder folder;
  const tensor_header bias{"fc1.bias", {2}};
  const auto ones = write_filled(folder / "ones", {bias}, 1);
  const auto twos = write_filled(folder / "twos", {bias}, 2);
  const auto more = write_filled(folder / "more", {{"unused", {5}}, bias}, 1);
  const std::uint64_t expected = start_from({ones}).fingerprint();
  EXPECT_NE(expected, 0U);
  EXPECT_EQ(start_from({more}).fingerprint(), expected);
  EXPECT_EQ(start_from({twos, ones}).fingerprint(), expected);
  EXPECT_NE(start_from({ones, twos}).fingerprint(), expected);
}

TEST(starting_values, refuse_a_tensor_that_cannot_be_used) {
  const scratch_folder folder;
  const auto expect_refused = [](const std::filesystem::path& file, const std::string& cause) {
    EXPECT_THAT(error_from([&] { start_from({file}); }),
                AllOf(StartsWith("train.init_from: " + file.string()), HasSubstr(cause)));
  };
  expect_refused(write_filled(folder / "turned", {{"fc1.weight", {3, 2}}}, 1),
                 "fc1.weight has shape [3, 2], but the model needs [2, 3]");
  expect_refused(
      write_filled(folder / "huge", {{"fc1.bias", {2}}}, std::numeric_limits<float>::infinity()),
      "fc1.bias is not finite in float32: element 0 is inf");
  std::string integers = contents_of(write_filled(folder / "floats", {{"fc1.bias", {2}}}, 1));
  integers[integers.find("F32")] = 'I';
  expect_refused(folder.write("integers", integers), "fc1.bias has type I32");
}

}  // namespace
}  // namespace troupe::internal
