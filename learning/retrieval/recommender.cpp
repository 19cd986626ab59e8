#include "learning/retrieval/recommender.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/net/losses/item_counts.hpp"

namespace troupe::internal {
namespace {

tower_pair require_towers_in(const saved_model& saved) {
  if (const auto towers = towers_of(*saved.model))
    return *towers;
  throw bad_input(
      "{}: has no towers to recommend by; train one with \"model\": {{\"type\": \"two_tower\"}}, "
      "or score pairs of your own with troupe predict",
      saved.path.string());
}

bool is_blank_cell(const std::string& cell) {
  return trim(cell).empty();
}

bool is_zero_vector(std::span<const float> vector) {
  return std::ranges::all_of(vector, [](float value) { return value == 0; });
}

void note_count(const note_sink& note, std::string_view what, std::uint64_t count) {
  if (note && count > 0)
    note(fmt::format("{}: {}", what, count));
}

}  // namespace

recommender::recommender(const saved_model& saved)
    : saved_(saved),
      towers_(require_towers_in(saved)),
      item_column_(saved.preprocessing->column_of(item_feature())),
      items_(element_count(saved.model->layers[towers_.item].output)) {
  if (item_column_.empty()) {
    throw bad_input(
        "{}: an item's id is the feature \"{}\", which has no column to write; train with a "
        "feature of type id first in model.item",
        saved.path.string(), excerpt(item_feature()));
  }
}

const std::string& recommender::item_feature() const {
  return saved_.model->sources[towers_.item_id.source].parts[towers_.item_id.field].feature;
}

std::string recommender::first_query_feature() const {
  const std::vector<source_part>& fields = saved_.model->sources[towers_.item_id.source].parts;
  for (const std::string& name : output_of_layer(*saved_.model, towers_.query).features) {
    if (std::ranges::count(fields, name, &source_part::feature) > 0 &&
        !saved_.preprocessing->column_of(name).empty())
      return name;
  }
  throw bad_input(
      "--exclude: the model's query has no id by which to find its pairs; name a column that both "
      "files have, as in --exclude-by user");
}

prediction_counts recommender::add_items(const row_input& input, stream_options options) {
  const note_sink note = options.note;
  options.keep = {item_column_};
  options.features = {item_feature()};
  vector_stream stream(saved_, output_of_layer(*saved_.model, towers_.item), input,
                       std::move(options));
  std::uint64_t blank = 0;
  std::uint64_t repeated = 0;
  while (stream.next()) {
    for (std::size_t row = 0; row < stream.rows().rows; ++row) {
      if (stream.rows().weights[row] == 0)
        continue;
      const std::string& id = stream.kept_of(row).front();
      if (is_blank_cell(id))
        ++blank;
      else if (!items_.add(item_of_row(stream.rows(), towers_.item_id, row), id,
                           stream.vector_of(row)))
        ++repeated;
    }
  }
  note_count(note, "ignored rows of items with a blank id", blank);
  note_count(note, "ignored rows that repeat an item's id", repeated);
  return stream.counts();
}

std::string recommender::describe_shortfall(std::string_view name, std::size_t count) const {
  if (items_.size() >= count)
    return {};
  return fmt::format("{} has only {}, so no row gets {}", name, count_of(items_.size(), "item"),
                     count);
}

void recommender::exclude(const row_input& input, stream_options options, std::string column) {
  constexpr std::size_t rows_at_once = 4096;
  const note_sink note = options.note;
  options.features = {item_feature()};
  // Reading it as a feature too has its spelling checked.
  options.features.push_back(column.empty() ? first_query_feature() : column);
  query_column_ =
      column.empty() ? saved_.preprocessing->column_of(options.features.back()) : std::move(column);
  options.keep = {query_column_};
  options.knows_key = known_keys(saved_);
  const auto stream = input.open(*saved_.preprocessing, std::move(options));
  batch rows;
  std::vector<std::string> queries;
  std::uint64_t foreign = 0;
  while (stream->next(rows_at_once, rows, queries)) {
    for (std::size_t row = 0; row < rows.rows; ++row) {
      if (rows.weights[row] == 0)
        continue;
      if (const auto item = items_.find(item_of_row(rows, towers_.item_id, row)))
        excluded_.add(queries[row], *item);
      else
        ++foreign;
    }
  }
  if (note) {
    note(fmt::format("leaving out {} of \"{}\" and \"{}\"", count_of(excluded_.size(), "pair"),
                     excerpt(query_column_), excerpt(item_column_)));
  }
  note_count(note, "ignored pairs whose item is not among the items", foreign);
}

prediction_counts recommender::write_recommendations(const row_input& input, stream_options options,
                                                     std::size_t count, result_lines& out) const {
  const note_sink note = options.note;
  const std::size_t kept_count = options.keep.size();
  const bool sees_blank_rows = keeps_whole_query(options.keep);
  std::vector<std::string> names = options.keep;
  std::ranges::copy(columns(), std::back_inserter(names));
  out.begin(names);
  if (!query_column_.empty())
    options.keep.push_back(query_column_);
  options.is_prompt = true;
  vector_stream queries(saved_, output_of_layer(*saved_.model, towers_.query), input,
                        std::move(options));
  std::uint64_t blank = 0;
  std::uint64_t unranked = 0;
  while (queries.next(items_.queries_at_once(count))) {
    const std::vector<std::vector<scored_item>> results = search(queries, count);
    for (std::size_t row = 0; row < results.size(); ++row) {
      if (queries.rows().weights[row] == 0)
        continue;
      if (sees_blank_rows && std::ranges::all_of(queries.kept_of(row), is_blank_cell)) {
        ++blank;
        continue;
      }
      unranked += is_zero_vector(queries.vector_of(row)) ? 1 : 0;
      add_lines(queries.rows_before() + row, queries.kept_of(row).first(kept_count), results[row],
                out);
    }
    out.flush();
  }
  out.flush();
  note_count(note, "ignored blank rows of queries", blank);
  note_count(note,
             "queries that the model knows nothing of, which get the first items of --items with "
             "a score of 0",
             unranked);
  return queries.counts();
}

bool recommender::keeps_whole_query(const std::vector<std::string>& kept) const {
  const name_index names(kept);
  const vector_output query = output_of_layer(*saved_.model, towers_.query);
  return std::ranges::all_of(query.features, [&](const std::string& feature) {
    return names.find(saved_.preprocessing->column_of(feature)).has_value();
  });
}

std::vector<std::vector<scored_item>> recommender::search(const vector_stream& queries,
                                                          std::size_t count) const {
  if (query_column_.empty())
    return items_.search(queries.vectors(), count);
  std::vector<std::uint64_t> keys(queries.rows().rows);
  for (std::size_t row = 0; row < keys.size(); ++row)
    keys[row] = excluded_pairs::query_key(queries.kept_of(row).back());
  return items_.search(queries.vectors(), count, [&](std::size_t row, std::uint32_t item) {
    return excluded_.contains(keys[row], item);
  });
}

void recommender::add_lines(std::uint64_t row, std::span<const std::string> kept,
                            std::span<const scored_item> best, result_lines& out) const {
  for (std::size_t place = 0; place < best.size(); ++place) {
    for (const std::string& cell : kept)
      out.add_kept(cell);
    out.add_count(place + 1);
    out.add_kept(items_.id_of(best[place].number));
    out.add(best[place].score);
    out.end_line(row);
  }
}

}  // namespace troupe::internal
