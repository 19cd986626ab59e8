#include <gmock/gmock.h>

#include <functional>
#include <troupe/troupe.hpp>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using troupe::process_mesh;
using meshes = std::vector<std::optional<process_mesh>>;

process_mesh of(const std::string& ids) {
  return process_mesh::from_json(R"({"ids": )" + ids + "}");
}

process_mesh two_by_three() {
  return process_mesh::from_json(R"({"ids": [[0, 1, 2], [3, 4, 5]], "axes": ["x", "y"]})");
}

TEST(process_mesh, compares_shape_and_order_but_not_names) {
  EXPECT_EQ(two_by_three(), process_mesh::of_shape({2, 3}));
  EXPECT_EQ(two_by_three(), process_mesh::from_json(R"({"shape": [2, 3]})"));
  EXPECT_NE(two_by_three(), process_mesh::of_shape({3, 2}));
  EXPECT_NE(of("[0, 1]"), of("[1, 0]"));
  EXPECT_THAT(process_mesh::of_shape({2, 3}).axes(), ElementsAre("d0", "d1"));
}

TEST(process_mesh, gives_coordinates_sub_meshes_and_groups) {
  const process_mesh mesh = two_by_three();
  EXPECT_THAT(mesh.coordinates(5), ElementsAre(1, 2));
  EXPECT_TRUE(mesh.contains(5) && !mesh.contains(6));
  EXPECT_EQ(mesh.sub_mesh("x", 0), of("[0, 1, 2]"));
  EXPECT_THAT(mesh.sub_mesh("x", 0).axes(), ElementsAre("y"));
  EXPECT_EQ(mesh.sub_mesh("y", 1), of("[1, 4]"));
  EXPECT_THAT(mesh.sub_mesh("y", 1).axes(), ElementsAre("x"));
  EXPECT_EQ(mesh.sub_mesh("y", 1).sub_mesh("x", 1), of("[4]"));

  static_assert(!std::is_reference_v<decltype(mesh.sub_mesh("x", 1).ids())>, "it would dangle");

  const process_mesh cube = of("[[[9, 8], [7, 6], [5, 4]], [[3, 2], [1, 0], [11, 10]]]");
  EXPECT_THAT(cube.coordinates(11), ElementsAre(1, 2, 0));
  EXPECT_EQ(cube.groups("d1"),
            (std::vector<std::vector<int>>{{9, 7, 5}, {8, 6, 4}, {3, 1, 11}, {2, 0, 10}}));
  EXPECT_EQ(cube.sub_mesh("d1", 2), of("[[5, 4], [11, 10]]"));
}

TEST(process_mesh, finds_the_compatible_one_from_the_left) {
  const process_mesh mesh = two_by_three();
  for (const auto& other : meshes{std::nullopt, of("[[0, 1, 2, 3, 4, 5]]"), of("[[0, 1, 2]]"),
                                  process_mesh::of_shape({2, 3})})
    EXPECT_EQ(process_mesh::compatible({mesh, other}).value().axes(), mesh.axes());
  EXPECT_EQ(process_mesh::compatible({of("[0, 1, 2, 3, 4, 5]"), mesh}), mesh);
  EXPECT_EQ(process_mesh::compatible({of("[0, 1]"), of("[1, 0]")}), of("[1, 0]"));
  const process_mesh all = of("[0, 1, 2, 3]");
  EXPECT_FALSE(process_mesh::compatible({of("[0, 1]"), of("[2, 3]"), all}));
  EXPECT_EQ(process_mesh::compatible({all, of("[0, 1]"), of("[2, 3]")}), all);
  EXPECT_FALSE(process_mesh::compatible(meshes(2)));
}

TEST(process_mesh, merges_into_one_sorted_axis) {
  EXPECT_EQ(process_mesh::merge({two_by_three(), of("[[6, 7]]")}), process_mesh::of_shape({8}));
  EXPECT_EQ(process_mesh::merge({of("[8]"), std::nullopt, of("[1]"), of("[8]")}), of("[1, 8]"));
  EXPECT_FALSE(process_mesh::merge(meshes(2)));
}

TEST(process_mesh, refuses_with_the_cause) {
  const std::vector<std::pair<std::function<void()>, const char*>> cases{
      {[] { of("[]"); }, "shape [0]"},
      {[] { of("[[], []]"); }, "shape [2, 0]"},
      {[] { process_mesh::from_json(R"({"shape": 3})"); }, "mesh.shape: expected a list"},
      {[] { of("3"); }, "expected a list"},
      {[] { of("[[0, 1], [2]]"); }, "mesh.ids[1]: expected a list of 2"},
      {[] { of("[0, [1]]"); }, "mesh.ids[1]"},
      {[] { of("[0, -1]"); }, "mesh.ids[1]"},
      {[] { of("[0, 1.5]"); }, "mesh.ids[1]"},
      {[] { of("[3, 3]"); }, "id 3 is repeated"},
      {[] { of(R"([0], "shape": [1])"); }, "either"},
      {[] { of(R"([0], "axis": ["x"])"); }, "did you mean \"axes\""},
      {[] {
         process_mesh({2}, {0, -4});
       },
       "-4 is negative"},
      {[] {
         process_mesh({2, 2}, {0, 1});
       },
       "4 places, but there are 2 ids"},
      {[] { process_mesh::of_shape({}); }, "shape []"},
      {[] {
         process_mesh::of_shape({1ULL << 32U, 1ULL << 32U, 3});
       },
       "from 1 to"},
      {[] {
         process_mesh::of_shape({1, 1}, {"x"});
       },
       "1 names are given for 2 axes"},
      {[] {
         process_mesh::of_shape({1, 1}, {"x", "x"});
       },
       "two axes are named \"x\""},
      {[] { two_by_three().coordinates(6); }, "no id 6"},
      {[] { two_by_three().groups("z"); }, "no axis \"z\", only x, y"},
      {[] { two_by_three().sub_mesh("x", 2); }, "no index 2"}};
  for (const auto& [attempt, cause] : cases)
    EXPECT_THAT(attempt, testing::ThrowsMessage<troupe::error>(HasSubstr(cause))) << cause;
}

}  // namespace
