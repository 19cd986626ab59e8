#include "learning/recipes/recipe_options.hpp"

#include "learning/layers/table_options.hpp"
#include "learning/optimizers/optimizer.hpp"

namespace troupe::internal {
namespace {

namespace common_keys {
constexpr integer_option dim{
    "dim",
    "The values of an embedding, for the features without a dim of their own.",
    {1, most_table_dim},
    optional_key};
constexpr integer_option one_width{"", "", {1, 1 << 16}};
constexpr list_option hidden{"hidden",
                             "The units of each hidden layer, which a relu follows.",
                             one_width,
                             optional_key,
                             {.or_single = true, .length = {0, 64}}};
constexpr number_option dropout{"dropout",
                                "The probability of dropout after each hidden layer.",
                                {0, 1},
                                optional_key,
                                open_end::most};
constexpr boolean_option batch_norm{
    "batch_norm", "Whether each hidden layer is normalised over the batch.", optional_key};
constexpr number_option init_std{"init_std", "The deviation of an embedding's first values.",
                                 init_std_option.allowed, optional_key};
constexpr number_option embedding_decay{
    "embedding_decay",
    "The weight_decay of the tables' optimizer, which affects only the rows of a step's keys.",
    optimizer_option_bounds, optional_key};
}  // namespace common_keys

std::vector<std::int64_t> read_widths(section& model) {
  std::vector<section> items = model.items(common_keys::hidden);
  if (const std::int64_t most = common_keys::hidden.form.length.most; std::ssize(items) > most) {
    throw model.refuse(common_keys::hidden,
                       fmt::format("expected at most {} layers, not {}", most, items.size()));
  }
  std::vector<std::int64_t> widths;
  widths.reserve(items.size());
  for (section& item : items)
    widths.push_back(common_keys::one_width.read(item));
  return widths;
}

}  // namespace

constinit const option_group common_recipe_keys{
    common_keys::dim,        common_keys::hidden,   common_keys::dropout,
    common_keys::batch_norm, common_keys::init_std, common_keys::embedding_decay};

recipe_options::recipe_options(section& model, const recipe_settings& defaults)
    : values_{.dim = common_keys::dim.read(model, defaults.dim),
              .hidden = model.has(common_keys::hidden) ? read_widths(model) : defaults.hidden,
              .dropout = common_keys::dropout.read(model, defaults.dropout),
              .batch_norm = common_keys::batch_norm.read(model, defaults.batch_norm),
              .init_std = common_keys::init_std.read(model, defaults.init_std)},
      decay_(common_keys::embedding_decay.find(model)) {
  if (values_.dropout == 1)
    throw model.refuse(common_keys::dropout, "must be below 1, or nothing passes a hidden layer");
  for (const option* declared : common_recipe_keys.members) {
    if (model.has(*declared))
      unused_.insert(declared->key);
  }
}

}  // namespace troupe::internal
