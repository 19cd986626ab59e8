#include "learning/job/train_defaults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "learning/data/batch_reader.hpp"
#include "learning/data/row_split.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint64_t least_batch_rows = 32;
/// Within the bounds of a batch, an epoch has from this many steps to twice as many.
constexpr std::uint64_t usual_steps_an_epoch = 100;
/// Early stopping nearly always comes first.
constexpr std::uint64_t most_usual_epochs = 100;
/// With so many rows a validation is seldom a miss by chance, and each further epoch is costly.
constexpr std::uint64_t many_rows = 100'000;

bool gives_optimizer(const train_spec& train) {
  return section(train.optimizer).has("type");
}

/// Whether it says both how to learn and for how long, and so is to get just that.
bool is_spelt_out(const train_spec& train) {
  return gives_optimizer(train) && (train.epochs || train.steps);
}

std::string usual_stopping(const job& spec, std::uint64_t rows, std::uint64_t batch_rows) {
  if (spec.cluster.worker_groups > 1) {
    throw bad_input(
        "train: by default a ready-made model stops early, which needs one worker group; give "
        "train.epochs and train.optimizer");
  }
  const bool is_large = rows >= many_rows;
  std::string keys =
      fmt::format(R"(, "early_stopping": {{"metric": "loss", "patience": {}}})", is_large ? 2 : 3);
  if (!section(spec.train.schedule).has("type"))
    keys += R"(, "schedule": {"type": "plateau"})";
  // An epoch of few steps changes the model by less than the noise of a validation.
  const std::uint64_t steps = batches_per_epoch(rows, static_cast<std::uint32_t>(batch_rows));
  const std::uint64_t epochs = std::max<std::uint64_t>(usual_steps_an_epoch / 2 / steps, 1);
  if (epochs > 1)
    keys += fmt::format(R"(, "validate": {{"every": {}}})", epochs * steps);
  if (!spec.train.epochs && !spec.train.steps)
    keys += fmt::format(R"(, "epochs": {})", epochs * most_usual_epochs);
  return keys;
}

}  // namespace

bool hold_out_validation(job& spec) {
  section data = spec.data;
  if (!spec.model.layers.empty() || is_spelt_out(spec.train) || data.has("validation") ||
      data.child(split_option).has("validation"))
    return false;
  spec.data = spec.data.with_defaults(
      fmt::format(R"({{"split": {{"validation": {}}}}})", usual_validation_share));
  return true;
}

std::string complete_train(job& spec, const recipe_type& recipe, std::uint64_t training_rows,
                           double loss_scale) {
  const train_spec given = spec.train;
  const std::uint64_t batch_rows =
      given.batch_size != 0 ? given.batch_size
                            : std::clamp(std::bit_floor(training_rows / usual_steps_an_epoch),
                                         least_batch_rows, recipe.most_batch_rows);
  std::string keys = fmt::format(R"("batch_size": {})", batch_rows);
  if (!gives_optimizer(given))
    keys += fmt::format(R"(, "optimizer": {{"type": "adam", "lr": {}}})", recipe.rates.dense);
  if (!is_spelt_out(given))
    keys += usual_stopping(spec, training_rows, batch_rows);
  spec.train = read_train(given.options.with_defaults('{' + keys + '}'));
  spec.train.has_defaults = spec.train.options.json_text() != given.options.json_text();
  if (gives_optimizer(given))
    return given.optimizer.json_text();
  const double decay = recipe.rates.table_decay * loss_scale;
  return given.optimizer
      .with_defaults(
          fmt::format(R"({{"type": "adam", "lr": {}{}}})", recipe.rates.tables,
                      decay > 0 ? fmt::format(R"(, "weight_decay": {:.2g})", decay) : ""))
      .json_text();
}

}  // namespace troupe::internal
