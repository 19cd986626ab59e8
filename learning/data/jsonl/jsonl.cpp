// The format `jsonl`: a JSON object on each line.

#include <algorithm>
#include <set>
#include <utility>

#include "config/names.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/jsonl/json_cells.hpp"
#include "learning/data/text/text_file.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_sampled_objects = 256;
constexpr std::size_t most_json_batch_bytes = std::size_t{16} << 20U;

std::vector<std::string_view> first_lines(text_file& file, const record_syntax& syntax) {
  std::vector<std::string_view> lines;
  for (std::string_view rest = file.sample();
       !rest.empty() && lines.size() < most_sampled_objects;) {
    const record found = *first_record(rest, true, syntax);
    if (found.kind == record_kind::row)
      lines.push_back(found.text);
    rest.remove_prefix(found.stride);
  }
  return lines;
}

/// Each line of such a file would be a bad row, for a reason that does not name the cause.
void refuse_other_json(const text_file& file, std::span<const std::string_view> lines) {
  const std::string_view first = lines.empty() ? "" : trim(lines[0]);
  const bool has_objects = lines.size() > 1 && trim(lines[1]).starts_with('{');
  const auto refuse = [&](std::string_view what, std::string_view remedy) {
    return bad_input("{}: {}, but JSON Lines has one object on each line; convert it with {}",
                     file.name(), what, remedy);
  };
  if (first.starts_with('[') && !(has_objects && first.ends_with(']')))
    throw refuse("is a JSON array", "`jq -c '.[]'`, or give lines=True to pandas");
  if (first.starts_with('{') && !first.ends_with('}') && lines.size() > 1 && !has_objects)
    throw refuse("is JSON that is spread over several lines", "`jq -c .`");
  if (lines.size() == 1 && first.starts_with("{\"") &&
      first.substr(std::min(first.find('"', 2), first.size())).starts_with(R"(":{"0":)"))
    throw refuse("has an object for each column", R"(pandas, as orient="records", lines=True)");
}

/// The outermost keys of these lines. Writers leave out null ones, so the fullest line decides
/// their order, and each other key follows the one that it followed in its line.
std::vector<std::string> keys_in(std::span<const std::string_view> lines, bool with_fields) {
  json_cells cells({});
  cells.keep_keys(with_fields);
  std::vector<std::vector<std::string>> rows;
  for (const std::string_view line : lines) {
    if (!cells.add(line))
      rows.push_back(cells.keys());
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.size(); });
  std::vector<std::string> keys;
  std::set<std::string> known;
  for (const std::vector<std::string>& row : rows) {
    const bool is_fullest = keys.empty();
    for (std::size_t place = 0; place < row.size(); ++place) {
      if (!known.insert(row[place]).second)
        continue;
      if (is_fullest || keys.size() > 1000)
        keys.push_back(row[place]);
      else if (place == 0)
        keys.insert(keys.begin(), row[place]);
      else
        keys.insert(std::ranges::find(keys, row[place - 1]) + 1, row[place]);
    }
  }
  if (with_fields) {
    std::erase_if(keys, [&](const std::string& key) {
      const auto field = known.lower_bound(key + '.');
      return field != known.end() && field->starts_with(key + '.');
    });
  }
  return keys;
}

error no_row_has(std::string_view files, const wanted_column& column,
                 std::span<const std::string> keys) {
  return bad_input("{}: has {} (for {}; no row has that key, even as null)", files,
                   no_such_column(column.name, keys), column.key);
}

class jsonl_reader final : public table_reader {
 public:
  jsonl_reader(const std::filesystem::path& file, const table_request& request)
      : file_(file, request.allowed, request.encoding),
        syntax_{.comment = request.comment},
        wanted_(request.columns),
        known_names_(request.known_names()),
        cells_(wanted_names(wanted_)),
        is_pipe_(!can_be_read_again(file)) {
    const std::vector<std::string_view> lines = first_lines(file_, syntax_);
    refuse_other_json(file_, lines);
    keys_ = keys_in(lines, request.names_fields);
    json_cells sampled(wanted_names(wanted_));
    if (!std::ranges::all_of(wanted_, &wanted_column::is_required)) {
      for (const std::string_view line : lines)
        sampled.add(line);
    }
    for (std::size_t wanted = 0; wanted < wanted_.size(); ++wanted)
      is_there_.push_back(wanted_[wanted].is_required || sampled.has_seen(wanted));
  }

  const std::vector<std::string>& keys() const { return keys_; }
  bool has_seen(std::size_t wanted) const { return cells_.has_seen(wanted); }

  file_description describe() const override {
    return {.name = file_.name(),
            .layout = fmt::format("JSON Lines, {}, {} in its first lines",
                                  file_.describe_encoding(), count_of(keys_.size(), "key")),
            .notes = note_ignored_columns(keys_, known_names_)};
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override { return file_.cut(bytes); }

  void seek(const file_piece& piece, std::uint64_t first_line) override {
    file_.seek(piece, first_line);
  }

  std::optional<std::uint64_t> position() const override { return file_.position(); }
  piece_report report() const override { return file_.report(); }

  row_status next(std::size_t most, bool waits, column_batch& out) override {
    out.clear(wanted_.size());
    row_status status = row_status::row;
    row_text line;
    for (std::size_t bytes = 0; out.size() < most && bytes < most_json_batch_bytes;
         bytes += line.text.size()) {
      status = file_.next(syntax_, line, waits);
      if (status != row_status::row)
        break;
      add(line, out);
    }
    cells_.take(out.columns);
    if (status == row_status::end && is_pipe_)
      require_columns();
    return out.size() > 0 ? row_status::row : status;
  }

  bool has_column(std::size_t wanted) const override { return is_there_[wanted]; }

  std::string column_title(std::size_t wanted) const override {
    return fmt::format("column \"{}\"", excerpt(wanted_[wanted].name));
  }

 private:
  void add(const row_text& line, column_batch& out) {
    if (auto problem = cells_.add(line.garbled ? std::string_view() : line.text)) {
      out.problems.push_back(
          {.column = problem->column ? column_title(*problem->column) : "",
           .reason = line.garbled ? std::string(not_utf8) : std::move(problem->reason),
           .row = static_cast<std::uint32_t>(out.size())});
    }
    out.lines.push_back(line.line);
  }

  /// `check_jsonl_files` does this beforehand for other files.
  void require_columns() const {
    for (std::size_t wanted = 0; wanted < wanted_.size(); ++wanted) {
      if (!keys_.empty() && wanted_[wanted].is_required && !cells_.has_seen(wanted))
        throw no_row_has(file_.name(), wanted_[wanted], keys_);
    }
  }

  text_file file_;
  record_syntax syntax_;
  std::vector<wanted_column> wanted_;
  std::vector<std::string> known_names_;
  json_cells cells_;
  bool is_pipe_;
  /// Those of the first lines.
  std::vector<std::string> keys_;
  std::vector<bool> is_there_;
};

std::unique_ptr<table_reader> open_jsonl(const std::filesystem::path& file,
                                         const table_request& request) {
  return std::make_unique<jsonl_reader>(file, request);
}

std::vector<std::string> jsonl_column_names(const std::filesystem::path& file,
                                            const table_request& request) {
  return jsonl_reader(file, request).keys();
}

/// Spark leaves out null values, so a whole file may lack a key that others have. This reads only
/// until it has seen every column, which is mostly within the first lines.
void check_jsonl_files(std::span<const std::filesystem::path> files, const table_request& request) {
  if (!std::ranges::all_of(files, can_be_read_again))
    return;
  table_request unseen = request;
  std::erase_if(unseen.columns, [](const wanted_column& column) { return !column.is_required; });
  std::vector<std::string> keys;
  column_batch rows;
  for (const std::filesystem::path& file : files) {
    jsonl_reader reader(file, unseen);
    if (keys.empty())
      keys = reader.keys();
    const std::vector<wanted_column> sought = unseen.columns;
    while (!unseen.columns.empty() && reader.next(256, true, rows) == row_status::row) {
      // The first bad line says more of a file that has no object at all.
      if (keys.empty() && rows.problems.size() == rows.size())
        return;
      unseen.columns.clear();
      for (std::size_t wanted = 0; wanted < sought.size(); ++wanted) {
        if (!reader.has_seen(wanted))
          unseen.columns.push_back(sought[wanted]);
      }
    }
    if (unseen.columns.empty())
      return;
  }
  if (keys.empty())
    return;
  const std::string others =
      files.size() > 1 ? " and " + count_of(files.size() - 1, "other file") : "";
  throw no_row_has(files.front().string() + others, unseen.columns.front(), keys);
}

}  // namespace

table_type jsonl_table_type() {
  return {"jsonl", ".jsonl .ndjson .json", open_jsonl, jsonl_column_names, check_jsonl_files};
}

}  // namespace troupe::internal
