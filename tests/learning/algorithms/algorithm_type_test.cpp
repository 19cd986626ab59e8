#include "learning/algorithms/algorithm_type.hpp"

#include <gmock/gmock.h>

#include <array>
#include <mutex>

#include "config/job.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

class algorithm_types : public testing::Test {
 protected:
  static graph model_from(const std::string& layers, const std::string& keys) {
    const std::string text = fmt::format(R"({{"layers": [{}], {}}})", layers, keys);
    return build_graph(read_model(section::parse(text, "model")),
                       {{"words", {2}, source_kind::keys}, {"image", {4}}});
  }

  algorithm_spec read(const std::string& options, const graph& model, const plan& layout = {}) {
    return read_algorithm(section::parse(options, "train.algorithm"), model, layout, identity);
  }

  const std::string linear = R"({"name": "fc", "type": "linear", "units": 4, "inputs": "image"})";
  const std::string top = R"(, {"type": "rbm", "units": 4})";
  const std::string reconstruction = R"("loss": "reconstruction")";
  const std::string classes = R"("loss": "cross_entropy")";
  const std::string divergence = R"({"type": "contrastive_divergence"})";
  job_identity identity;
};

TEST_F(algorithm_types, what_cannot_work_is_refused_by_key) {
  const std::vector<std::array<std::string, 4>> refusals{
      {linear, R"("loss": "cross_entropy", "top_k": 5)", "{}", "model.top_k: "},
      {linear, R"("loss": "mse", "target": "image", "top_k": 2)", "{}", "model.top_k: unknown"},
      {linear, R"("loss": "mse", "target": "imag")", "{}", "model.target: unknown value"},
      {linear, R"("loss": "mse", "target": "words")", "{}", "model.target: 'words' gives keys"},
      {linear + R"(, {"type": "rbm", "units": 3})", R"("loss": "mse", "target": "image")", "{}",
       "model.target: 'image' has rows of shape [4], but"},
      {linear + top, reconstruction, "{}", "model.loss: \"reconstruction\" has no gradient"},
      {linear + top, reconstruction, R"({"k": 1})", "train.algorithm.type: "},
      {linear + top, reconstruction, R"({"type": "contrastive_divergence", "k": 0})",
       "train.algorithm.k: "},
      {linear + top, classes, divergence, "model.loss: contrastive_divergence"},
      {linear, reconstruction, divergence,
       "train.algorithm.type: contrastive_divergence trains the last"},
      {R"({"type": "sparse_linear", "units": 2, "inputs": "words"})" + top, reconstruction,
       divergence, "train.algorithm.type: contrastive_divergence cannot run a layer with a table"},
      {linear + R"(, {"name": "top", "type": "rbm", "units": 4,
                      "parameters": {"weight": {"share_from": "fc.weight"}}})",
       reconstruction, divergence,
       "train.algorithm.type: contrastive_divergence trains 'top' alone"},
  };
  for (const auto& each : refusals) {
    EXPECT_THAT(error_from([&] { read(each[2], model_from(each[0], each[1])); }),
                StartsWith(each[3]));
  }
  const graph stack = model_from(linear + top, reconstruction);
  EXPECT_THAT(error_from([&] { read(divergence, stack, {.partitioning = "any"}); }),
              StartsWith("train.algorithm.type: contrastive_divergence needs the whole model"));
}

TEST_F(algorithm_types, all_but_the_default_enter_the_identity) {
  read(R"({"type": "back_propagation"})", model_from(linear, classes));
  EXPECT_THAT(identity, testing::IsEmpty());
  read(divergence, model_from(linear + top, reconstruction));
  EXPECT_THAT(identity, ElementsAre(Pair("train.algorithm.k", "1"),
                                    Pair("train.algorithm.type", "\"contrastive_divergence\"")));
}

TEST_F(algorithm_types, contrastive_divergence_freezes_the_layers_below_the_last) {
  const graph stack = model_from(linear + top, reconstruction);
  for (const parameter& tensor : for_algorithm(stack, section::parse(divergence)).parameters)
    EXPECT_EQ(tensor.settings.frozen, tensor.layer == 0) << tensor.name;
  for (const parameter& tensor : for_algorithm(stack, {}).parameters)
    EXPECT_FALSE(tensor.settings.frozen) << tensor.name;
}

TEST_F(algorithm_types, a_registered_type_is_read_and_checked_as_a_built_in_one_is) {
  static constexpr integer_option passes{"passes", "", {1, 4}, 2};
  static const algorithm_type shallow{.name = "test:shallow",
                                      .options = {passes},
                                      .read =
                                          [](section& options) {
                                            passes.read(options);
                                            return algorithm_maker{};
                                          },
                                      .require_suitable =
                                          [](const algorithm_request& request) {
                                            if (request.model.layers.size() > 1)
                                              throw request.refuse("takes one layer");
                                          }};
  // A type lasts as long as the process, which may repeat this test.
  static std::once_flag once;
  std::call_once(once, register_algorithm_type, shallow);

  const std::string options = R"({"type": "test:shallow"})";
  read(options, model_from(linear, classes));
  EXPECT_THAT(identity, testing::Contains(Pair("train.algorithm.passes", "2")));
  EXPECT_EQ(error_from([&] { read(options, model_from(linear + top, classes)); }),
            "train.algorithm.type: test:shallow takes one layer");
  EXPECT_THAT(
      error_from([&] { read(R"({"type": "test:shallow", "k": 1})", model_from(linear, classes)); }),
      StartsWith("train.algorithm.k: unknown key"));
  EXPECT_THAT(error_from([] { register_algorithm_type({.name = "back_propagation"}); }),
              HasSubstr("is taken"));
}

}  // namespace
}  // namespace troupe::internal
