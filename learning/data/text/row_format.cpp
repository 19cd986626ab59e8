#include "learning/data/text/row_format.hpp"

#include <algorithm>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/file_sets.hpp"
#include "learning/data/globs.hpp"
#include "learning/data/text/bad_row_budget.hpp"
#include "learning/data/text/file_stream.hpp"
#include "learning/data/text/text_decoder.hpp"

namespace troupe::internal {
namespace {

constexpr text_option comment_option{
    "comment",
    "Lines that begin with this text are no rows. In libsvm and libffm, # begins a comment by "
    "default.",
    optional_key};

}  // namespace

constinit const option_group row_format_options{file_set_options,    label_values_option,
                                                max_bad_rows_option, comment_option,
                                                encoding_option,     missing_option};

error outgrown(std::string_view what) {
  return bad_input(
      "data.numeric_transform: the earlier model took {} unscaled, but they are now too large to "
      "train on that way; train from the start, or set this key to \"none\" to insist",
      what);
}

row_format::row_format(section& options, const lineage& origin,
                       const std::vector<std::string>& label_names)
    : preprocessor(origin.rules()),
      labels_(read_label_maps(options, origin.request(), label_names, rules())),
      cells_(rules()) {
  read_shared_keys(options);
  if (std::optional<section> resumed = origin.format_1_run())
    stored_encoding_ = resumed->text("encoding", "");
  const auto* const earlier = static_cast<const row_format*>(origin.earlier().get());
  if (earlier != nullptr)
    cells_.inherit(earlier->cells_);
  if (earlier == nullptr || !origin.continues())
    return;
  keep_labels(labels_, earlier->labels_);
  if (rules() == reading_rules::canonical && cells_.to_json() != earlier->cells_.to_json()) {
    throw options.refuse(missing_option,
                         "differs from that of the run that this one continues, which would give "
                         "some cells other keys; leave it out to keep that run's");
  }
}

row_format::row_format(section& saved, reading_rules rules)
    : preprocessor(rules), labels_(load_label_maps(saved, "labels", rules)), cells_(rules) {
  read_shared_keys(saved);
}

void row_format::read_shared_keys(section& options) {
  if (options.is_removed(encoding_option))
    encoding_.clear();
  if (options.has(encoding_option))
    stored_encoding_ = encoding_ = read_encoding(options);
  if (options.is_removed(comment_option))
    comment_.clear();
  comment_ = comment_option.read(options, comment_);
  if (!comment_.empty() && (!is_printable(comment_) || trim(comment_) != comment_))
    throw options.refuse(comment_option,
                         "must be the visible text that begins a comment, such as \"#\"");
  cells_.read(options);
}

std::vector<task_label> row_format::task_labels() const {
  std::vector<task_label> described(labels_.size());
  std::ranges::transform(labels_, described.begin(), &label_map::describe);
  return described;
}

std::string row_format::describe_keys() const {
  if (columns().empty())
    return {};
  if (rules() == reading_rules::verbatim)
    return "the rules of model format 1";
  return cells_.to_json().empty() ? "the usual missing values" : cells_.to_json().substr(1);
}

std::string row_format::json_members() const {
  const auto member = [](std::string_view key, const std::string& text) {
    return text.empty() ? "" : fmt::format(R"(,"{}":{})", key, json_string(text));
  };
  return fmt::format(R"("format":"{}","labels":{}{}{}{}{}{})", name(), internal::to_json(labels_),
                     schema_json(), member("encoding", stored_encoding_),
                     member("comment", comment_), dialect_json(), cells_.to_json());
}

std::string row_format::extraction_key() const {
  return fmt::format("{} {} {} {} {} {} {} {}", name(), static_cast<int>(rules()),
                     internal::to_json(labels_), json_string(encoding_), json_string(comment_),
                     dialect_json(), cells_.to_json(), describe_extraction());
}

void row_format::order_rows_by(section& split, std::string_view key) {
  throw split.refuse(key, fmt::format("names a column, and {} files have none; give the later rows "
                                      "as files of their own",
                                      name()));
}

std::unique_ptr<row_stream> row_format::open(std::vector<std::filesystem::path> files,
                                             stream_options options) const {
  auto adjusted = for_scoring(options.settings, options.features);
  return make_file_stream(std::move(adjusted), expand_folders(files), std::move(options));
}

std::unique_ptr<row_stream> row_format::open_in_memory(const table_source& table,
                                                       stream_options options) const {
  auto adjusted = for_scoring(options.settings, options.features);
  return make_file_stream(std::move(adjusted), {std::filesystem::path()}, std::move(options),
                          &table);
}

std::unique_ptr<row_format> row_format::for_scoring(section& settings,
                                                    std::span<const std::string> features) const {
  std::unique_ptr<row_format> adjusted = clone();
  adjusted->read_shared_keys(settings);
  adjusted->expect_other_files(settings);
  if (!features.empty())
    adjusted->read_only(features);
  if (settings.is_removed(label_values_option))
    throw settings.refuse(label_values_option,
                          "cannot be removed, since the classes are the model's");
  if (settings.has(label_values_option))
    adjusted->labels_ = respell_label_maps(settings, labels_, rules());
  return adjusted;
}

void row_format::finish(std::span<const ready_row> rows, batch& out) const {
  add_sources(rows, out);
  out.label_count = labels_.size();
  for (const ready_row& row : rows) {
    row.append_labels(out.label_count, out.labels);
    out.weights.push_back(row.weight);
  }
  out.rows += rows.size();
}

}  // namespace troupe::internal
