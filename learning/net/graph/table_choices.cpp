#include "learning/net/graph/table_choices.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "config/given_name.hpp"
#include "config/names.hpp"
#include "learning/layers/table_options.hpp"
#include "learning/net/graph/feature_names.hpp"
#include "learning/net/graph/layer_keys.hpp"
#include "learning/net/graph/read_sources.hpp"

namespace troupe::internal {
namespace {

/// A layer that has a table.
struct key_reader {
  std::size_t listed = 0;
  const layer_spec* spec = nullptr;
  /// Index into `graph::sources`.
  std::size_t source = 0;
  bool embeds = false;
  bool takes_dim = false;
  /// What it gives itself.
  std::optional<std::int64_t> dim;
  std::optional<std::string> table;
  /// Empty until it is known.
  std::string stem;
};

/// Of one source, by folded name.
struct held_features {
  std::set<std::string> features;
  /// Those that a `keys_of` names.
  std::set<std::string> borrowed;
};

std::optional<std::string> read_table_name(section& options) {
  if (!options.has(table_name_option))
    return std::nullopt;
  std::string name = read_given_name(options, table_name_option, "");
  if (!is_printable(name))
    throw options.refuse(table_name_option, "a name must not be empty or hold control characters");
  return name;
}

bool has_other_dim(const source_part& part, std::int64_t dim) {
  return part.dim != 0 && part.dim != dim;
}

class table_chooser {
 public:
  table_chooser(const model_spec& model, std::span<const wired_layer> order,
                std::span<const layer_type> types, graph& begun)
      : graph_(begun) {
    for (const wired_layer& wired : order) {
      const std::optional<std::size_t> input = wired.sources.front();
      if (!input || graph_.sources[*input].kind != source_kind::keys)
        continue;
      const layer_spec& spec = model.layers[wired.listed];
      section options = spec.options;
      const layer_type type = read_layer_type(options, types);
      if (type.reads_keys) {
        readers_.push_back({wired.listed, &spec, *input, type.embeds, type.dim != nullptr,
                            type.dim != nullptr ? type.dim->find(options) : std::nullopt,
                            read_table_name(options)});
      }
    }
  }

  void choose(std::span<table_choice> choices) {
    for (key_reader& reader : readers_)
      stem_of(reader);
    // A layer that reads many features sets the width from which a feature's own departs.
    for (const bool of_features : {false, true}) {
      for (const key_reader& reader : readers_) {
        if (const auto dim = own_dim(reader); dim && keys_of(reader).is_feature == of_features)
          dims_.try_emplace(reader.stem, *dim);
      }
    }
    for (const key_reader& reader : readers_) {
      const key_reader& trainer = trainer_of(reader);
      table_choice& choice = choices[reader.listed];
      choice = {reader.stem, reader.stem, trainer.spec->name, &trainer == &reader};
      if (reader.takes_dim)
        choose_dim(reader, choice);
    }
  }

 private:
  const source& keys_of(const key_reader& reader) const { return graph_.sources[reader.source]; }

  const std::string& stem_of(key_reader& reader) {
    if (reader.stem.empty() && reader.table)
      reader.stem = *reader.table;
    if (reader.stem.empty() && reader.embeds && keys_of(reader).is_feature)
      reader.stem = shared_stem(reader);
    if (reader.stem.empty())
      reader.stem = reader.spec->name;
    return reader.stem;
  }

  /// The table in which another embedding has the keys of this one's feature, or nothing.
  std::string shared_stem(const key_reader& reader) {
    const source_part& part = keys_of(reader).parts.front();
    const std::string owner = key_owner(part);
    const bool borrows = !part.keys_of.empty();
    std::set<std::string> of_owner;
    std::set<std::string> of_borrowers;
    for (key_reader& other : readers_) {
      if (&other == &reader || !other.embeds)
        continue;
      const held_features& held = held_by(other.source);
      if (held.features.contains(owner)) {
        if (borrows)
          of_owner.insert(stem_of(other));
      } else if (held.borrowed.contains(owner) &&
                 (!keys_of(other).is_feature || (borrows && &other < &reader))) {
        of_borrowers.insert(stem_of(other));
      }
    }
    const std::set<std::string>& stems = of_owner.empty() ? of_borrowers : of_owner;
    if (stems.size() > 1) {
      throw reader.spec->options.refuse(
          "", fmt::format("the keys of \"{}\" have rows in the tables {}, so it is unclear which "
                          "this layer shares; say so, as in \"table\": \"{}\"",
                          excerpt(owner), fmt::join(stems, " and "), *stems.begin()));
    }
    return stems.empty() ? "" : *stems.begin();
  }

  const held_features& held_by(std::size_t number) {
    const auto [entry, is_new] = held_.try_emplace(number);
    if (!is_new)
      return entry->second;
    for (const source_part& part : graph_.sources[number].parts) {
      entry->second.features.insert(folded_feature(part.feature));
      if (!part.keys_of.empty())
        entry->second.borrowed.insert(key_owner(part));
    }
    return entry->second;
  }

  /// The layer that its table is named after, or else the first that names the table.
  const key_reader& trainer_of(const key_reader& reader) const {
    const auto namesake = std::ranges::find_if(
        readers_, [&](const key_reader& each) { return each.spec->name == reader.stem; });
    if (namesake == readers_.end())
      return *std::ranges::find_if(
          readers_, [&](const key_reader& each) { return each.table == reader.stem; });
    if (namesake->stem != reader.stem) {
      throw reader.spec->options.refuse(
          table_name_option,
          fmt::format("the layer '{0}' has no table of its own name, but reads the table {1}; "
                      "write \"table\": \"{1}\"",
                      reader.stem, namesake->stem));
    }
    return *namesake;
  }

  std::optional<std::int64_t> own_dim(const key_reader& reader) const {
    const std::vector<source_part>& parts = keys_of(reader).parts;
    if (reader.dim || !reader.takes_dim || parts.empty() ||
        std::ranges::count(parts, 0U, &source_part::dim) > 0)
      return reader.dim;
    return parts.front().dim;
  }

  void choose_dim(const key_reader& reader, table_choice& choice) {
    const auto common = dims_.find(reader.stem);
    if (common == dims_.end())
      return;
    const source& keys = keys_of(reader);
    const std::optional<std::int64_t> own = keys.is_feature ? own_dim(reader) : reader.dim;
    const std::int64_t dim = own.value_or(common->second);
    choice.dim = dim;
    if (std::ranges::any_of(keys.parts, [&](auto& part) { return has_other_dim(part, dim); })) {
      if (keys.is_feature || !reader.embeds)
        throw refuse_other_dim(reader.spec->options, keys, dim);
      choice.runs = divide_fields(reader, dim);
    } else if (keys.is_feature && has_other_dim(keys.parts.front(), common->second) &&
               has_reader_of_many(reader.stem)) {
      choice.name += "." + key_owner(keys.parts.front());
    }
  }

  bool has_reader_of_many(const std::string& stem) const {
    return std::ranges::any_of(readers_, [&](const key_reader& each) {
      return each.stem == stem && !keys_of(each).is_feature;
    });
  }

  std::vector<field_run> divide_fields(const key_reader& reader, std::int64_t dim) {
    // A copy, since the graph's sources grow.
    const std::vector<source_part> parts = keys_of(reader).parts;
    const auto table_of = [&](const source_part& part) {
      return has_other_dim(part, dim) ? reader.stem + "." + key_owner(part) : reader.stem;
    };
    std::vector<field_run> runs;
    for (range run; run.end() < parts.size();) {
      run = {run.end(), 1};
      const source_part& first = parts[run.first];
      const std::string table = table_of(first);
      while (run.end() < parts.size() && table_of(parts[run.end()]) == table)
        ++run.count;
      runs.push_back({add_field_source(reader.source, run, graph_), table,
                      first.dim != 0 ? first.dim : static_cast<std::size_t>(dim)});
    }
    return runs;
  }

  graph& graph_;
  /// In the order in which they run.
  std::vector<key_reader> readers_;
  /// By source.
  std::map<std::size_t, held_features> held_;
  /// By stem.
  std::map<std::string, std::int64_t> dims_;
};

}  // namespace

std::vector<table_choice> choose_tables(const model_spec& model, std::span<const wired_layer> order,
                                        std::span<const layer_type> types, graph& begun) {
  std::vector<table_choice> choices(model.layers.size());
  table_chooser(model, order, types, begun).choose(choices);
  return choices;
}

error refuse_other_dim(const section& options, const source& keys, std::int64_t dim) {
  const source_part& other =
      *std::ranges::find_if(keys.parts, [&](auto& part) { return has_other_dim(part, dim); });
  return options.refuse(
      "dim", fmt::format("it is {}, but the feature \"{}\" has dim {}; {}", dim,
                         excerpt(other.feature), other.dim,
                         keys.is_feature
                             ? "remove one of the two"
                             : "only an embedding with pooling \"none\" can have rows of several "
                               "widths, so remove the feature's dim, or read it by itself"));
}

}  // namespace troupe::internal
