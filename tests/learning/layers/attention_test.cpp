#include <numeric>

#include "learning/base/choose_type.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/net/memory_plan.hpp"
#include "tests/learning/net/sparse_rows.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// The layer on the keys of `awkward_rows`, whose third row has none.
struct attending_rows {
  static constexpr std::size_t rows = 4;
  static constexpr std::size_t dim = 11;
  static constexpr std::size_t units = 9;

  attending_rows() {
    use_kernel_threads(1);
    section options = section::parse(R"({"type": "attention_pooling", "units": 9})");
    const std::vector<layer_input> inputs{{"history", {3}, source_kind::keys}, {"item", {1, 11}}};
    instance = choose_type(options, "type", built_in_layers()).make(options, inputs);
    for (const key_entry& entry : keys.entries)
      slots.push_back(static_cast<std::uint32_t>(entry.key));
  }

  void run(bool is_frozen = false) {
    output.assign(queries.size(), not_a_number);
    gradients.assign(values.size(), not_a_number);
    query_gradients.assign(queries.size(), not_a_number);
    table_gradients.assign(is_frozen ? 0 : table.size(), not_a_number);
    const layer_pass pass{.rows = rows,
                          .inputs = {{}, queries},
                          .values = values,
                          .output = output,
                          .output_gradient = upstream,
                          .input_gradients = {{}, query_gradients},
                          .gradients = gradients,
                          .keys = &keys,
                          .table = {slots, table, table_gradients}};
    instance->forward(pass);
    instance->backward(pass);
  }

  double score_of(const key_entry& entry, std::size_t row) const {
    double score = 0;
    for (std::size_t unit = 0; unit < units; ++unit) {
      const float* const weights = &values[unit * 3 * dim];
      double hidden = values[units * 3 * dim + unit];
      for (std::size_t index = 0; index < dim; ++index) {
        const double vector = double{entry.value} * table[entry.key * dim + index];
        const double query = queries[row * dim + index];
        hidden += weights[index] * vector + weights[dim + index] * query +
                  weights[2 * dim + index] * vector * query;
      }
      score += std::max(hidden, 0.0) * values[units * (3 * dim + 1) + unit];
    }
    return score;
  }

  /// By the definition, in double precision.
  std::vector<double> expected() const {
    std::vector<double> pooled(rows * dim);
    for (std::size_t row = 0; row < rows; ++row) {
      double total = 0;
      for (const key_entry& entry : keys.row(row))
        total += std::exp(score_of(entry, row));
      for (const key_entry& entry : keys.row(row)) {
        const double share = std::exp(score_of(entry, row)) / total;
        for (std::size_t index = 0; index < dim; ++index)
          pooled[row * dim + index] += share * entry.value * table[entry.key * dim + index];
      }
    }
    return pooled;
  }

  std::unique_ptr<layer> instance;
  key_rows keys = awkward_rows().keys[2];
  std::vector<std::uint32_t> slots;
  std::vector<float> table = noise(key_count * dim, "table");
  std::vector<float> queries = noise(rows * dim, "queries");
  std::vector<float> values = noise(units * (3 * dim + 2), "values");
  std::vector<float> upstream = noise(rows * dim, "upstream");
  std::vector<float> output, gradients, query_gradients, table_gradients;
};

TEST(attention_pooling, follows_its_definition_and_so_do_its_gradients) {
  attending_rows subject;
  subject.run();
  expect_close(subject.output, subject.expected(), 1e-5);
  const auto slopes = [&](std::vector<float>& point) {
    return numerical_gradient(point, 0x1p-14F, [&] {
      const std::vector<double> pooled = subject.expected();
      return std::inner_product(pooled.begin(), pooled.end(), subject.upstream.begin(), 0.0);
    });
  };
  expect_close(subject.gradients, slopes(subject.values), 1e-3);
  expect_close(subject.query_gradients, slopes(subject.queries), 1e-3);
  expect_close(subject.table_gradients, slopes(subject.table), 1e-3);

  const std::vector<float> thawed = subject.query_gradients;
  subject.run(true);
  EXPECT_EQ(subject.query_gradients, thawed);
}

TEST(attention_pooling, gives_zeros_for_a_batch_without_keys) {
  attending_rows subject;
  subject.run();
  subject.keys = {{}, {0, 0, 0, 0}};
  subject.slots.clear();
  subject.run();
  for (const auto* result :
       {&subject.output, &subject.gradients, &subject.query_gradients, &subject.table_gradients})
    EXPECT_THAT(*result, testing::Each(0));
}

TEST(attention_pooling, counts_each_place_of_a_sequence_in_the_memory_that_a_batch_needs) {
  const auto bytes_for = [](std::int64_t places) {
    const section model = section::parse(R"({"loss": "mse", "layers": [
        {"type": "attention_pooling", "inputs": ["history", "query"], "units": 3},
        {"type": "linear", "units": 1}]})");
    return activation_bytes(
        build_graph(read_model(model), {{"history", {places}, source_kind::keys}, {"query", {4}}}),
        10);
  };
  EXPECT_EQ(bytes_for(200) - bytes_for(100), 10 * 100 * (6 * 4 + 2 * 3 + 2) * sizeof(float));
}

TEST(interaction_layers, refuse_inputs_of_the_wrong_shape) {
  const auto refusal = [](std::string_view type, std::string_view inputs) {
    const std::string text = fmt::format(
        R"({{"loss": "mse", "layers": [{{"type": "{}", "inputs": [{}]}}]}})", type, inputs);
    return error_from([&] { build_graph(read_model(section::parse(text)), mixed_sources); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(refusal("attention_pooling", R"("numeric", "categorical")"),
              HasSubstr("takes a source of keys, such as a sequence, and then the query"));
  EXPECT_THAT(refusal("attention_pooling", R"("categorical", "image")"),
              HasSubstr("the query must be as wide as a table row"));
  EXPECT_THAT(refusal("cross", R"("image")"), HasSubstr("cross needs flat rows"));
  EXPECT_THAT(refusal("dot_interaction", R"("numeric")"), HasSubstr("shape [fields, dim]"));
  EXPECT_THAT(refusal("mixture", R"("numeric", "image")"), HasSubstr("a share for each"));
  EXPECT_THAT(refusal("multiply", R"("numeric", "image")"), HasSubstr("rows of one shape"));
  EXPECT_THAT(refusal("stack", R"("numeric", "image")"), HasSubstr("shape [2] or [fields, 2]"));
}

}  // namespace
}  // namespace troupe::internal
