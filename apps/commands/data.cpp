#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "apps/commands/print_table.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "config/names.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/job/job_origin.hpp"
#include "learning/job/ready_made.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t shown_rows = 5;

/// The model matters only by its labels, so this works for a job whose layers are still wrong.
data_request request_of(const job& spec) {
  data_request request = job_origin(spec.train).request_data(spec);
  request.shuffles = false;
  request.surveys_features = true;
  return request;
}

/// The first `most` of `items`, each as `show` gives it.
template <class Item, class Show>
std::string abridge(std::span<const Item> items, std::size_t most, Show show) {
  std::vector<std::string> words(std::min(items.size(), most));
  std::ranges::transform(items.first(words.size()), words.begin(), show);
  if (items.size() > most)
    words.push_back(fmt::format("... ({} in all)", items.size()));
  return words.empty() ? "-" : fmt::format("{}", fmt::join(words, " "));
}

void print_sets(const job_data& data) {
  text_table rows{{"set", "rows", "skipped", "fingerprint"}};
  for (const auto& [name, set] :
       {std::pair{"train", data.train}, {"validation", data.validation}, {"test", data.test}}) {
    if (set) {
      rows.push_back({name, std::to_string(set->rows()), std::to_string(set->skipped_rows().size()),
                      fmt::format("{:016x}", set->fingerprint())});
    }
  }
  print_table("Sets", rows);
}

void print_sources(const job_data& data) {
  text_table rows{{"source", "holds", "shape of a row"}};
  for (const source& input : data.train->sources()) {
    if (input.is_feature)
      break;
    rows.push_back({input.name, input.kind == source_kind::keys ? "keys" : "values",
                    input.row_shape.empty() ? "any length" : format_shape(input.row_shape)});
  }
  print_table("Sources", rows);
}

void print_classes(const std::string& title, const std::vector<std::string>& classes) {
  constexpr std::size_t most_shown = 100;
  if (classes.empty())
    return;
  text_table rows{{"class", "label"}};
  for (std::size_t number = 0; number < std::min(classes.size(), most_shown); ++number)
    rows.push_back({std::to_string(number), excerpt(classes[number])});
  if (classes.size() > most_shown)
    rows.push_back({"...", fmt::format("{} in all", classes.size())});
  if (classes.size() == 2)
    rows.back().front() += " (positive)";
  print_table(title, rows);
}

std::string show_source(const batch& rows, std::size_t row, std::size_t index, source_kind kind) {
  if (kind == source_kind::keys) {
    return abridge(rows.keys[index].row(row), 4, [](const key_entry& entry) {
      return entry.value == 1 ? fmt::format("{}", entry.key)
                              : fmt::format("{}:{:g}", entry.key, entry.value);
    });
  }
  const std::size_t width = rows.sources[index].size() / rows.rows;
  return abridge(std::span{rows.sources[index]}.subspan(row * width, width), 8,
                 [](float value) { return fmt::format("{:.4g}", value); });
}

std::string show_labels(const batch& rows, std::size_t row) {
  return abridge(std::span{rows.labels}.subspan(row * rows.label_count, rows.label_count), 8,
                 [](float value) { return std::isnan(value) ? "-" : fmt::format("{}", value); });
}

void print_first_rows(const job_data& data, bool labelled) {
  batch first;
  batch_reader(data.train, {shown_rows}, 0, 1).read(0, first);
  std::vector<source> sources = data.train->sources();
  std::erase_if(sources, [](const source& input) { return input.is_feature; });
  text_table rows{{"label", "weight"}};
  for (const source& input : sources)
    rows.front().push_back(input.name);
  for (std::size_t row = 0; row < first.rows; ++row) {
    rows.push_back(
        {labelled ? show_labels(first, row) : "-", fmt::format("{}", first.weights[row])});
    for (std::size_t index = 0; index < sources.size(); ++index)
      rows.back().push_back(show_source(first, row, index, sources[index].kind));
  }
  print_table("First training rows, as the model gets them", rows);
}

int describe_data(const job_arguments& arguments) {
  job spec = arguments.load();
  const data_request request = request_of(spec);
  const job_data data = open_data_of(spec, request);
  fmt::print("Format: {}\n\n", spec.data.text("format", "as the files' names say"));
  print_sets(data);
  print_sources(data);
  const std::vector<task_label> labels = data.preprocessing->task_labels();
  for (const task_label& label : labels)
    print_classes(labels.size() == 1 ? "Classes" : "Classes of " + excerpt(label.name),
                  label.classes);
  for (const data_listing& listing : data.listings)
    print_table(listing.title, listing.rows);
  print_first_rows(data, request.labels != label_kind::none);
  for (const std::string& note : data.notes)
    fmt::print("Note: {}\n", plain_text(note));
  return 0;
}

void declare_data(command_parser& parser) {
  parser.runs(describe_data).declare(parser);
}

}  // namespace

command_type data_command() {
  return {"data", "Print how a job's data is read: format, columns, row counts and first rows",
          declare_data};
}

}  // namespace troupe::internal
