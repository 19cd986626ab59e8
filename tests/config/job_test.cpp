#include "config/job.hpp"

#include "tests/config/support.hpp"
#include "tests/learning/base/damage.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using job_file = clean_environment;
using testing::ElementsAre;
using testing::StartsWith;

TEST_F(job_file, defaults_are_filled_in) {
  const auto train = job_with({}).train;
  EXPECT_EQ(train.epochs, 2);
  EXPECT_EQ(train.steps, std::nullopt);
  EXPECT_EQ(train.batch_size, 8);
  EXPECT_EQ(train.seed, 0);
  EXPECT_TRUE(train.shuffle);
  EXPECT_EQ(train.checkpoint.every_time, 4s);
  EXPECT_EQ(train.report.every_time, 1s);
  EXPECT_EQ(train.optimizer.path(), "train.optimizer");
  EXPECT_EQ(train.optimizer.canonical(), "{}");
}

TEST_F(job_file, training_settings_are_read) {
  const auto train =
      job_with({"train.steps=0", "train.seed=5", "train.continue_from=/runs/monday",
                "train.checkpoint.every=100", "train.report.every=500ms", "train.report.after=3"})
          .train;
  EXPECT_EQ(train.steps, 0);
  EXPECT_EQ(train.seed, 5);
  EXPECT_EQ(train.continue_from, "/runs/monday");
  EXPECT_EQ(train.checkpoint.every_steps, 100);
  EXPECT_EQ(train.report.every_steps, 0);
  EXPECT_EQ(train.report.every_time, 500ms);
  EXPECT_EQ(train.report.after, 3);
}

TEST_F(job_file, paths_start_from_the_file) {
  const scratch_folder folder;
  auto loaded = load_job(folder.write("job.json", small_job));
  EXPECT_EQ(loaded.data.child("train").file("images"), folder / "images.gz");
}

TEST_F(job_file, mistakes_are_refused_by_path) {
  for (const auto& [settings, start] :
       std::vector<std::pair<std::vector<std::string>, const char*>>{
           {{"data=null"}, "data: this required key is missing"},
           {{"clutser={}"}, "clutser: unknown key; did you mean \"cluster\"?"},
           {{"train=null", "trian={}"}, "trian: unknown key; did you mean \"train\"?"},
           {{"train.epochs=null"}, R"(train: give "epochs", "steps" or both)"},
           {{"train.epochs=null", "train.epoch=1"}, "train.epoch: unknown key"},
           {{"train.epochs=0"}, "train.epochs: expected"},
           {{"train.batch_size=0"}, "train.batch_size: expected"},
           {{"train.seed=-1"}, "train.seed: expected"},
           {{"train.optimizer=null"}, "train.optimizer: this required key is missing"},
           {{"train.optimizer=adam"}, "train.optimizer: expected an object"},
           {{"train.report.every=0"}, "train.report.every: expected"},
           {{"train.checkpoint.evry=1"}, "train.checkpoint.evry: unknown key"},
           {{"train.init_from=a", "train.continue_from=b"}, "train.continue_from: "},
           {{"model.layers=[]"}, "model.layers: a model needs"},
           {{"model.layers={}"}, "model.layers: expected a list"},
           {{"model.layers[0].type=null"}, "model.layers[0].type: this required key"},
           {{"model.layers[0].name="}, "model.layers[0].name: "},
           {{"model.layers[0].inputs=[]"}, "model.layers[0].inputs: "},
           {{"model.layers[1].name=flatten_0"}, "model.layers[1].name: \"flatten_0\" is already"}})
    EXPECT_THAT(refusal_of(settings), StartsWith(start));
}

TEST_F(job_file, a_layer_reads_on_from_its_name_and_inputs) {
  auto model = job_with({"model.layers[1].name=fc", R"(model.layers[1].inputs=["image"])"}).model;
  EXPECT_EQ(model.layers[0].name, "flatten_0");
  EXPECT_TRUE(model.layers[0].inputs.empty());
  auto& layer = model.layers[1];
  EXPECT_EQ(layer.name, "fc");
  EXPECT_THAT(layer.inputs, ElementsAre("image"));
  layer.options.text("type");
  layer.options.integer("units", {});
  EXPECT_NO_THROW(layer.options.finish());
  EXPECT_EQ(layer.options.canonical(), R"({"type":"linear","units":10})");
  EXPECT_EQ(model.options.text("loss"), "mse");
  EXPECT_NO_THROW(model.options.finish());
}

TEST_F(job_file, the_examples_load_and_find_their_data) {
  for (const auto* name : {"fashion-mlp.json", "fashion-cnn.json", "fashion-cnn-batch-norm.json",
                           "fashion-partitioned.json"}) {
    auto example = load_job(std::filesystem::path(TROUPE_SOURCE_DIR) / "config/examples" / name);
    EXPECT_EQ(example.cluster.nodes.size(), 2);
    for (const auto* part : {"train", "test"}) {
      for (const auto* key : {"images", "labels"})
        EXPECT_TRUE(std::filesystem::exists(example.data.child(part).file(key))) << name;
    }
  }
}

TEST_F(job_file, a_damaged_one_loads_or_is_refused_in_one_line) {
  int loaded = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    try {
      const job read = parse_job(damaged(std::string(small_job), seed), "/jobs");
      EXPECT_TRUE(read.train.batch_size > 0 && (read.train.epochs || read.train.steps)) << seed;
      ++loaded;
    } catch (const error& refusal) {
      EXPECT_EQ(refusal.kind(), error_kind::bad_input) << seed;
      EXPECT_THAT(refusal.what(), testing::Not(testing::HasSubstr("\n"))) << seed;
    }
  }
  EXPECT_THAT(loaded, testing::AllOf(testing::Gt(50), testing::Lt(1000)));
}

TEST(period, steps_count_from_after) {
  const period every_100{.every_steps = 100, .after = 50};
  std::vector<std::uint64_t> fired;
  for (std::uint64_t step = 0; step <= 200; ++step) {
    if (every_100.fires(step, 1h))
      fired.push_back(step);
  }
  EXPECT_THAT(fired, ElementsAre(50, 150));
}

TEST(period, the_clock_counts_once_after_is_reached) {
  const period every_second{.every_time = 1s, .after = 5};
  EXPECT_FALSE(every_second.fires(4, 1h));
  EXPECT_FALSE(every_second.fires(5, 999ms));
  EXPECT_TRUE(every_second.fires(5, 1s));
}

}  // namespace
}  // namespace troupe::internal
