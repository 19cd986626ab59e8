#include "tests/config/support.hpp"

namespace troupe::internal {
namespace {

using overrides = clean_environment;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(overrides, a_value_is_json_or_else_a_string) {
  const auto changed = job_with({"train.epochs=7", "train.shuffle=false", "cluster.transport=tcp",
                                 R"(cluster.exchange="servers")", "cluster.tracker=[::1]:9"});
  EXPECT_EQ(changed.train.epochs, 7);
  EXPECT_FALSE(changed.train.shuffle);
  EXPECT_EQ(changed.cluster.transport, transport_kind::tcp);
  EXPECT_EQ(changed.cluster.exchange, exchange_kind::servers);
  EXPECT_EQ(changed.cluster.nodes[0].where, (address{"::1", 9}));
  EXPECT_EQ(job_with({"data.format=1//a=b"}).data.text("format"), "1//a=b");
}

TEST_F(overrides, later_settings_win_and_objects_are_replaced_whole) {
  EXPECT_EQ(job_with({"train.epochs=7", "train.epochs=8"}).train.epochs, 8);
  EXPECT_FALSE(job_with({R"(train.optimizer={"type": "adam"})"}).train.optimizer.has("lr"));
}

TEST_F(overrides, lists_are_indexed_in_both_spellings) {
  for (const auto* setting : {"model.layers.1.units=3", "model.layers[1].units=3"})
    EXPECT_EQ(job_with({setting}).model.layers[1].options.integer("units", {}), 3);
  EXPECT_EQ(job_with({"model.layers[2].type=relu"}).model.layers.at(2).name, "relu_2");
}

TEST_F(overrides, null_removes) {
  const auto changed = job_with(
      {"train.steps=5", "train.epochs=null", "model.layers[0]=null", "train.validate.every=null"});
  EXPECT_EQ(changed.train.epochs, std::nullopt);
  ASSERT_EQ(changed.model.layers.size(), 1);
  EXPECT_EQ(changed.model.layers[0].name, "linear_0");
  EXPECT_THAT(refusal_of({"train.epoch=null"}), StartsWith("train.epoch: unknown key"));
}

TEST_F(overrides, a_malformed_setting_is_refused) {
  for (const auto* setting : {"", "a", "=1", "a..b=1", "a.=1", "a[x]=1", "a[1=1", "a[1]b=1"})
    EXPECT_THAT(refusal_of({setting}), HasSubstr("expected dotted.key=VALUE")) << setting;
  EXPECT_THAT(refusal_of({R"(train.report={"every": 1, "every": 2})"}),
              StartsWith("train.report.every: the key is repeated"));
  EXPECT_THAT(refusal_of({"data.x=" + std::string(50'000, '[') + std::string(50'000, ']')}),
              HasSubstr("nested"));
}

TEST_F(overrides, a_key_that_leads_nowhere_is_refused) {
  for (const auto* setting : {"model.layers.3=1", "model.layers.2=null", "model.layers.fc.units=1"})
    EXPECT_THAT(refusal_of({setting}), HasSubstr("model.layers is a list of 2")) << setting;
  EXPECT_EQ(refusal_of({"train.epochs.x=1"}),
            "--set train.epochs.x: train.epochs is 2, which has no parts to set");
  EXPECT_EQ(refusal_of({"train.sead=1"}), "train.sead: unknown key; did you mean \"seed\"?");
}

TEST_F(overrides, set_paths_start_from_the_working_directory) {
  const auto here = std::filesystem::current_path();
  auto changed = job_with(
      {"data.train.images=a", R"(data.test={"images": "b"})", R"(train.init_from=["c", "/d"])"});
  EXPECT_EQ(changed.data.child("train").file("images"), here / "a");
  EXPECT_EQ(changed.data.child("train").file("labels"), "/jobs/labels.gz");
  EXPECT_EQ(changed.data.child("test").file("images"), here / "b");
  EXPECT_THAT(changed.train.init_from, ElementsAre(here / "c", "/d"));
}

TEST_F(overrides, a_path_keeps_its_folder_when_its_list_shifts) {
  auto text = std::string(small_job);
  text.insert(text.find("\"epochs\""), R"("init_from": ["a", "b"], )");
  const auto changed =
      parse_job(text, "/jobs", {.settings = {"train.init_from[2]=c", "train.init_from[0]=null"}});
  EXPECT_THAT(changed.train.init_from,
              ElementsAre("/jobs/b", std::filesystem::current_path() / "c"));
}

TEST_F(overrides, a_cluster_file_replaces_the_section_before_settings_apply) {
  const scratch_folder folder;
  const auto text = R"({"cluster": {"workers": 9},)" + std::string(small_job.substr(1));
  for (const auto* content :
       {R"({"nodes": 2, "tls": "keys"})", R"({"cluster": {"nodes": 2, "tls": "keys"}})"}) {
    const job_overrides changes{folder.write("cluster.json", content), {"cluster.nodes=3"}};
    const auto replaced = parse_job(text, "/jobs", changes).cluster;
    EXPECT_EQ(replaced.workers, 3);
    EXPECT_EQ(replaced.tls, folder / "keys");
  }
}

TEST_F(overrides, a_bad_cluster_file_is_named) {
  const scratch_folder folder;
  for (const auto* content : {"{", "[]", R"({"cluster": 2})", R"({"cluster": {}, "nodes": 2})"}) {
    const auto file = folder.write("cluster.json", content);
    EXPECT_THAT(error_from([&] { parse_job(small_job, "/jobs", {file}); }),
                StartsWith(file.string()));
  }
}

}  // namespace
}  // namespace troupe::internal
