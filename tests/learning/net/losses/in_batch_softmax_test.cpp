#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <set>

#include "learning/net/losses/item_counts.hpp"
#include "tests/learning/net/lone_worker.hpp"
#include "tests/learning/net/partition/serial_group.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t tower_dim = 3;
constexpr double tower_temperature = 0.5;

const std::vector<source> pair_sources{
    {"numeric", {4}}, {"categorical", {2}, source_kind::keys, {{"user"}, {"Film"}}}};

/// `placing` is added to the item tower's first layer.
graph towers_with(const std::string& placing = "",
                  const std::string& last = R"({"type": "concat", "inputs": ["query", "item"]})") {
  const std::string text = fmt::format(
      R"({{"loss": "in_batch_softmax", "item_id": "film", "temperature": {1}, "layers": [
           {{"type": "linear", "inputs": "numeric", "units": {0}}},
           {{"name": "query", "type": "normalize"}},
           {{"type": "linear", "inputs": "numeric", "units": {0}{2}}},
           {{"name": "item", "type": "normalize"}}, {3}]}})",
      tower_dim, tower_temperature, placing, last);
  return build_graph(read_model(section::parse(text, "model")), pair_sources);
}

std::uint64_t film_of(std::size_t row) {
  return row * row % 7;
}

/// Films repeat, and each fourth row has weight 0, and so no keys.
batch pair_rows(std::size_t count) {
  batch made;
  made.clear(pair_sources.size());
  made.rows = count;
  made.sources[0] = noise(4 * count, "pairs");
  made.labels.resize(count);
  key_rows& keys = made.keys[1];
  for (std::size_t row = 0; row < count; ++row) {
    made.weights.push_back(static_cast<float>((row + 1) % 4) / 2);
    if (made.weights.back() != 0)
      keys.entries.insert(keys.entries.end(), {{row, 1, 0}, {film_of(row), 1, 1}});
    keys.ends.push_back(keys.entries.size());
  }
  return made;
}

/// The sum of the rows' weighted losses, by the definition. `vectors` is [rows, 2, dim].
double plain_softmax_loss(const batch& rows, std::span<const float> vectors, bool is_corrected) {
  std::map<std::uint64_t, double> counts;
  for (std::size_t row = 0; row < rows.rows; ++row)
    counts[film_of(row)] += rows.weights[row] != 0 ? 1 : 0;
  const auto odds = [&](std::size_t row, std::size_t other) {
    const float* const query = &vectors[2 * row * tower_dim];
    const double product =
        std::inner_product(query, query + tower_dim, &vectors[(2 * other + 1) * tower_dim], 0.0);
    return std::exp(product / tower_temperature) / (is_corrected ? counts[film_of(other)] : 1);
  };
  double sum = 0;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (rows.weights[row] == 0)
      continue;
    std::set<std::uint64_t> met;
    double all = odds(row, row);
    for (std::size_t other = 0; other < rows.rows; ++other) {
      if (rows.weights[other] != 0 && film_of(other) != film_of(row) &&
          (is_corrected || met.insert(film_of(other)).second))
        all += odds(row, other);
    }
    sum -= rows.weights[row] * std::log(odds(row, row) / all);
  }
  return sum;
}

/// Scores all rows. Returns the loss, and puts both gradients in the layout of `vectors`.
double softmax_loss(const batch& rows, std::span<const float> vectors, const item_counts* counts,
                    std::vector<float>& gradient) {
  const graph model = towers_with();
  std::vector<float> items;
  for (std::size_t row = 0; row < rows.rows; ++row)
    std::copy_n(&vectors[(2 * row + 1) * tower_dim], tower_dim, std::back_inserter(items));
  std::vector<float> item_gradient(items.size(), not_a_number);
  gradient.assign(vectors.size(), not_a_number);
  const item_pass all{rows, items, item_gradient, 0, counts};
  const double loss =
      head_scorer(model.heads.front(), 0).score(vectors, rows, 1, gradient, &all).loss;
  for (std::size_t index = 0; index < items.size(); ++index)
    gradient[index + (index / tower_dim + 1) * tower_dim] += item_gradient[index];
  return loss;
}

item_counts counts_in(const batch& rows) {
  return {one_batch(pair_sources, rows), {1, 1}};
}

TEST(in_batch_softmax, follows_its_definition_and_finite_differences) {
  for (const std::size_t size : {1, 2, 21}) {
    const batch rows = pair_rows(size);
    const item_counts counts = counts_in(rows);
    std::vector<float> vectors = noise(2 * size * tower_dim, "vectors");
    for (const bool is_corrected : {true, false}) {
      std::vector<float> gradient;
      const auto plain = [&] { return plain_softmax_loss(rows, vectors, is_corrected); };
      EXPECT_NEAR(softmax_loss(rows, vectors, is_corrected ? &counts : nullptr, gradient), plain(),
                  1e-5);
      expect_close(gradient, numerical_gradient(vectors, 1.0F / 256, plain), 1e-3);
    }
  }
}

TEST(in_batch_softmax, takes_a_large_batch_in_blocks_and_bears_huge_scores) {
  const batch rows = pair_rows(400);
  const item_counts counts = counts_in(rows);
  std::vector<float> vectors = noise(2 * rows.rows * tower_dim, "vectors");
  for (float& value : vectors)
    value *= 7;
  std::vector<float> gradient;
  const auto plain = [&] { return plain_softmax_loss(rows, vectors, true); };
  EXPECT_NEAR(softmax_loss(rows, vectors, &counts, gradient) / plain(), 1, 1e-6);
  // The last query with weight, and its item.
  const std::size_t first = 2 * 398 * tower_dim + tower_dim - 1;
  expect_close(std::span(gradient).subspan(first, 2),
               numerical_gradient(std::span(vectors).subspan(first, 2), 1.0F / 1024, plain), 1e-2);
}

TEST(in_batch_softmax, trains_on_any_workers_as_on_one) {
  const std::vector<std::size_t> sizes{21, 2};
  const item_counts counts = counts_in(pair_rows(50));
  const std::vector<std::tuple<std::uint32_t, std::string, std::string>> placings{
      {2, "{}", ""},
      {5, "{}", ""},
      {4, "{}", R"(, "mesh": [3, 1])"},
      {4, R"({"shape": [2, 2]})", R"(, "partition": "features")"}};
  for (const auto& [workers, mesh, placing] : placings) {
    serial_group whole(towers_with(), 1, "{}", sizes);
    serial_group divided(towers_with(placing), workers, mesh, sizes);
    for (std::uint64_t step = 0; step < 9; ++step) {
      const batch rows = pair_rows(sizes[step % 3 / 2]);
      const pass_context context{.set = step == 7 ? phase::test : phase::train, .items = &counts};
      ASSERT_NEAR(divided.run(rows, context).loss, whole.run(rows, context).loss, 1e-4) << step;
      expect_close(divided.predictions(), whole.predictions(), 1e-5);
    }
    for (std::size_t index = 0; index < whole.parameters.size(); ++index)
      expect_close(divided.parameters[index], whole.parameters[index], 1e-5);
  }
}

TEST(in_batch_softmax, refuses_a_last_layer_that_is_not_two_vectors) {
  for (const std::string last : {R"({"type": "add", "inputs": ["query", "item"]})",
                                 R"({"type": "concat", "inputs": ["query", "item", "item"]})"}) {
    EXPECT_THAT(error_from([&] { towers_with("", last); }),
                testing::HasSubstr("to be a concat of two layers"));
  }
}

}  // namespace
}  // namespace troupe::internal
