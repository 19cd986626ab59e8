#include "actors/server/server.hpp"
#include "learning/kernels/linear_products.hpp"
#include "learning/kernels/square_sum.hpp"
#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

/// Server 2 of 3, which shares node 1 with Server 1. Its slice of the first bucket has the last 900
/// rows of the weight, and the bias.
class server_of_factors : public testing::Test {
 protected:
  static constexpr weight_shape size{2700, 25};

  void start(const std::string& setting = "train.seed=1") {
    setup = small_setup(folder, {"cluster.workers=3", "model.layers[1].units=2700", setting,
                                 R"(train.optimizer={"type": "sgd", "lr": 1})"});
    setup.actors.servers = {0, 1, 1};
    setup.here = 1;
    logic.emplace(setup, 2, compute_thread, compute_thread);
    context.emplace(*logic);
    logic->add_slice(2, {0, 0, filled(setup, 900 * size.features + size.units, 0)});
  }

  /// In each row, an input is `scale` times its place, and an output's gradient is its place.
  payload factors_of(std::size_t rows, float scale) const {
    std::vector<float> input(rows * size.features);
    std::vector<float> gradient(rows * size.units);
    for (std::size_t index = 0; index < input.size(); ++index)
      input[index] = scale * static_cast<float>(index % size.features);
    for (std::size_t index = 0; index < gradient.size(); ++index)
      gradient[index] = static_cast<float>(index % size.units);
    payload factors = setup.pool->allocate<float>(rows * factor_width(size));
    write_factors(size, gradient, input, factors.writable<float>());
    return factors;
  }

  /// Ranks 0 and 1 have two rows and one. Rank 2 has none.
  void send_all() {
    logic->on(stub_at{1}, message::factors{0, 0, 1, 1, {factors_of(1, 5), {}}});
    EXPECT_FALSE(context->has_tasks());
    logic->on(server_at{1}, message::factors{0, 0, 0, 0, {factors_of(2, 1)}});
  }

  static std::vector<float> expected_step() {
    std::vector<float> values;
    for (std::size_t unit = 1800; unit < size.units; ++unit) {
      for (std::size_t feature = 0; feature < size.features; ++feature)
        values.push_back(-static_cast<float>((2 + 5) * unit * feature));
    }
    for (std::size_t unit = 0; unit < size.units; ++unit)
      values.push_back(-static_cast<float>(3 * unit));
    return values;
  }

  scratch_folder folder;
  training_setup setup;
  named_executor compute_thread;
  std::optional<server> logic;
  std::optional<fake_context> context;
};

TEST_F(server_of_factors, applies_their_product_and_passes_on_only_what_a_stub_sent) {
  start();
  send_all();
  const auto passed = context->take_one<message::factors>();
  EXPECT_EQ(passed.to, actor_address(server_at{1}));
  EXPECT_EQ(passed.stub, 1U);
  context->run_all();
  const auto replies = context->take<message::slice_values>();
  ASSERT_THAT(receivers(replies), testing::UnorderedElementsAre(0, 1));
  EXPECT_TRUE(floats_of(replies[0].values) == expected_step());
}

TEST_F(server_of_factors, measures_the_gradient_that_it_then_applies) {
  start(R"(train.debug={"every": 1})");
  send_all();
  logic->on(the_barrier, message::measure_gradient{0});
  context->run_all();
  square_sum expected;
  expected.add(expected_step());
  EXPECT_EQ(context->take_one<message::gradient_squares>().squares.view<square_sum>()[0].norm(),
            expected.norm());
  logic->on(the_barrier, message::pour{0, 3});
  context->run_all();
  EXPECT_TRUE(floats_of(context->take<message::slice_values>().at(0).values) == expected_step());
}

TEST_F(server_of_factors, keeps_the_very_values_of_a_frozen_layer) {
  start(R"(model.layers[1].parameters={"weight": {"frozen": true}, "bias": {"frozen": true}})");
  logic->on(stub_at{0}, message::get{2, 0});
  const payload before = context->take_one<message::slice_values>().values;
  send_all();
  context->run_all();
  const auto after = context->take<message::slice_values>().at(0);
  EXPECT_EQ(after.version, 1U);
  EXPECT_EQ(after.values.view<float>().data(), before.view<float>().data());
}

TEST_F(server_of_factors, refuses_a_part_of_a_row) {
  start();
  const message::factors cut{0, 0, 0, 0, {filled(setup, 3, 0)}};
  EXPECT_THAT(error_from([&] { logic->on(stub_at{0}, cut); }, error_kind::failure),
              testing::HasSubstr("12 bytes"));
}

}  // namespace
}  // namespace troupe::internal
