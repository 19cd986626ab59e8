#include "learning/data/table/table_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/trained_places.hpp"
#include "learning/data/csv/csv_reader.hpp"
#include "learning/data/hive_parts.hpp"
#include "learning/data/table/table_types.hpp"

namespace troupe::internal {
namespace {

/// The cells that a file's folders give each of its rows, by their folded names.
class folder_cells {
 public:
  explicit folder_cells(const std::filesystem::path& file) {
    for (auto& [name, text] : hive_parts(file))
      texts_[fold_name(name)] = std::move(text);
  }

  std::optional<std::string> find(std::string_view name) const {
    const auto found = texts_.empty() ? texts_.end() : texts_.find(fold_name(name));
    return found == texts_.end() ? std::nullopt : std::optional{found->second};
  }

  /// Lets the file lack the columns that are here.
  void excuse(table_columns& columns) const {
    for (column& each : columns.all) {
      if (each.is_required() && each.last_name.empty() && find(each.name))
        each.need = column_need::if_present;
    }
  }

  /// `names`, and those of these that they lack.
  std::vector<std::string> after(std::vector<std::string> names) const {
    const name_index own(names);
    for (const auto& entry : texts_) {
      if (!own.find(entry.first))
        names.push_back(entry.first);
    }
    return names;
  }

 private:
  std::map<std::string, std::string> texts_;
};

csv_expectation expect_csv(const table_reading& reading, const table_columns& columns,
                           bool labelled) {
  return {reading.dialect, columns,       reading.labels, reading.cells,
          reading.comment, reading.rules, labelled};
}

/// A file in a format other than CSV. It refers to all that it is given, but its readers do not.
class named_table final : public table_source {
 public:
  named_table(const table_type& type, const std::filesystem::path& file,
              const table_reading& reading)
      : type_(type), file_(file), reading_(reading) {}

  std::string name() const override { return file_; }

  std::unique_ptr<table_reader> open(const table_request& request) const override {
    return type_.open(file_, request);
  }

  /// A pipe is refused, since it could not be read again.
  std::vector<std::string> column_names() const override {
    return type_.column_names(file_, {.encoding = reading_.encoding, .comment = reading_.comment});
  }

 private:
  const table_type& type_;
  const std::filesystem::path& file_;
  const table_reading& reading_;
};

/// What the first lines of a file, or its schema, say of its columns.
struct file_columns {
  std::vector<std::string> names;
  std::size_t width = 0;
  bool has_row_numbers = false;
};

std::optional<file_columns> find_columns(table_columns columns, const std::filesystem::path& file,
                                         const table_reading& reading) {
  if (const table_type* const type = table_type_of(file, reading.format)) {
    const auto is_named = [](const column& each) { return !each.index && each.last_name.empty(); };
    if (std::ranges::all_of(columns.all, is_named))
      return file_columns{};
    const std::vector<std::string> names = named_table(*type, file, reading).column_names();
    return names.empty() ? std::nullopt : std::optional{file_columns{names, names.size()}};
  }
  folder_cells(file).excuse(columns);
  text_file text(file, content_stream::origin::regular_file, reading.encoding);
  const auto layout = find_layout(text, expect_csv(reading, columns, true));
  if (!layout)
    return std::nullopt;
  return file_columns{layout->names, layout->width, layout->has_row_numbers};
}

}  // namespace

bool bind_to_file(table_columns& columns, const std::filesystem::path& file,
                  const table_reading& reading) {
  const bool is_listed = !reading.dialect.columns.empty();
  if (is_listed)
    columns.bind(folder_cells(file).after(reading.dialect.columns), false, reading.rules);
  const std::optional<file_columns> found = find_columns(columns, file, reading);
  if (!is_listed && !found)
    return false;
  if (!is_listed)
    columns.bind(found->names, true, reading.rules);
  const bool has_indices =
      std::ranges::any_of(columns.all, [](auto& each) { return each.index.has_value(); });
  columns.width = has_indices && !is_listed ? found->width : 0;
  columns.has_row_numbers = found && found->has_row_numbers && (has_indices || is_listed) &&
                            reading.rules == reading_rules::canonical;
  return true;
}

void check_table_files(std::span<const std::filesystem::path> files, const table_columns& columns,
                       const table_reading& reading, const reading_purpose& purpose) {
  // By the type's name, so that every node finds the same fault first.
  std::map<std::string_view, std::vector<std::filesystem::path>> by_type;
  for (const std::filesystem::path& file : files) {
    if (const table_type* const type = table_type_of(file, reading.format))
      by_type[type->name].push_back(file);
  }
  for (const auto& [name, alike] : by_type) {
    std::map<std::string, wanted_column> wanted;
    for (const column& each : columns.all) {
      if (each.is_required() && !each.name.empty() && each.last_name.empty())
        wanted.insert({fold_name(each.name), {each.name, fmt::format("data.{}", each.key())}});
    }
    for (const std::string& kept : purpose.keep) {
      if (std::uint64_t index = 0; !parse_index(kept, index))
        wanted.insert({fold_name(kept), {kept, "--keep"}});
    }
    for (const std::filesystem::path& file : alike) {
      for (const auto& part : hive_parts(file))
        wanted.erase(fold_name(part.first));
    }
    table_request request{{}, purpose.allowed(), reading.encoding, reading.comment};
    for (const auto& entry : wanted)
      request.columns.push_back(entry.second);
    table_type_of(alike.front(), name)->check_files(alike, request);
  }
}

table_file::table_file(const std::filesystem::path& file, table_columns columns,
                       const table_reading& reading, const reading_purpose& purpose)
    : reading_(reading) {
  const folder_cells folders(file);
  folders.excuse(columns);
  for (const column& each : columns.all)
    sources_.push_back({each.title(), sources_.size(), folders.find(each.name)});
  std::vector<wanted_column> kept;
  for (const std::string& name : purpose.keep) {
    sources_.push_back({name, sources_.size(), folders.find(name)});
    kept.push_back({name, "--keep", !sources_.back().constant});
  }
  if (purpose.table != nullptr) {
    open_by_names(*purpose.table, columns, kept, purpose);
  } else if (const table_type* const type = table_type_of(file, reading.format)) {
    open_by_names(named_table(*type, file, reading), columns, kept, purpose);
  } else {
    reader_ = open_csv(text_file(file, purpose.allowed(), reading.encoding),
                       expect_csv(reading, columns, purpose.labelled), kept);
  }
  for (column_source& each : sources_) {
    if (each.place && !reader_->has_column(*each.place))
      each.place.reset();
  }
  // Whatever the file holds for an input that is not read can make no row bad.
  for (std::size_t number = 0; number < columns.all.size(); ++number) {
    if (columns.all[number].is_input() && columns.all[number].need == column_need::unused)
      sources_[number] = {columns.all[number].title()};
  }
}

void table_file::open_by_names(const table_source& table, const table_columns& columns,
                               std::span<const wanted_column> kept,
                               const reading_purpose& purpose) {
  std::optional<std::vector<std::string>> names;
  const auto name_of = [&](const std::string& title) {
    std::uint64_t index = 0;
    if (!parse_index(title, index))
      return title;
    if (!names)
      names = table.column_names();
    return index < names->size() && std::ranges::count(*names, title) == 0 ? (*names)[index]
                                                                           : title;
  };
  const std::optional<std::vector<std::string>> placed = names_at_trained_places(columns, table);
  const auto name_of_nameless = [&](const column& each) {
    if (!placed)
      return name_of(each.title());
    return *each.index < placed->size() ? (*placed)[*each.index] : each.title();
  };
  table_request request{{}, purpose.allowed(), reading_.encoding, reading_.comment};
  std::map<std::string, std::size_t> places;
  const auto want = [&](const wanted_column& wanted) {
    const auto [found, is_new] = places.try_emplace(fold_name(wanted.name), places.size());
    if (is_new)
      request.columns.push_back(wanted);
    else if (!request.columns[found->second].is_required)
      request.columns[found->second] = wanted;
    return found->second;
  };
  auto next_source = sources_.begin();
  for (const column& each : columns.all) {
    std::optional<std::size_t>& place = next_source++->place;
    if (each.need == column_need::unused) {
      place.reset();
      request.unread.push_back(each.name);
    } else {
      place = want({each.name.empty() ? name_of_nameless(each) : each.name,
                    fmt::format("data.{}", each.key()), each.is_required()});
    }
  }
  for (const wanted_column& each : kept)
    next_source++->place = want({name_of(each.name), each.key, each.is_required});
  reader_ = table.open(request);
}

row_status table_file::next(std::size_t most, bool waits) {
  const row_status found = reader_->next(most, waits, rows_);
  if (found != row_status::row)
    return found;
  const decimal_style style =
      reading_.dialect.decimal ? reading_.dialect.numbers_with({}) : reader_->numbers();
  cells_.clear();
  for (column_source& each : sources_) {
    if (!each.place)
      each.repeated.texts.resize(rows_.size(),
                                 each.constant ? std::string_view(*each.constant) : "");
    cells_.emplace_back(each.place ? rows_.columns[*each.place] : each.repeated,
                        each.place ? style : decimal_style::point, reading_.cells,
                        reading_.notation);
  }
  return found;
}

bool table_file::has(std::size_t number) const {
  return sources_[number].place || sources_[number].constant;
}

std::string table_file::title(std::size_t number) const {
  const column_source& each = sources_[number];
  return each.place ? reader_->column_title(*each.place)
                    : fmt::format("column \"{}\" of its folder's name", excerpt(each.name));
}

}  // namespace troupe::internal
