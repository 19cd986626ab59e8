#include "learning/data/text/text_format.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "config/names.hpp"
#include "learning/data/text/checked_rows.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

text_encoding read_encoding(section& options) {
  // Other programs' names for the same encodings.
  constexpr std::array<std::pair<std::string_view, text_encoding>, 7> aliases{{
      {"utf8", text_encoding::utf8},
      {"ascii", text_encoding::utf8},
      {"latin1", text_encoding::latin1},
      {"iso-8859-1", text_encoding::latin1},
      {"windows-1252", text_encoding::latin1},
      {"cp1252", text_encoding::latin1},
      {"utf-16", text_encoding::unknown},
  }};
  const std::string name = lower_case(options.text("encoding"));
  for (const auto& [alias, encoding] : aliases) {
    if (name == alias)
      return encoding;
  }
  const auto* const found = std::ranges::find(encoding_names, name);
  if (found == encoding_names.end()) {
    throw options.refuse("encoding", fmt::format("unknown value \"{}\"; {}", excerpt(name),
                                                 suggest_name(name, encoding_names)));
  }
  return static_cast<text_encoding>(found - encoding_names.begin());
}

class text_stream final : public row_stream {
 public:
  text_stream(std::unique_ptr<const text_format> format, std::vector<std::filesystem::path> files,
              stream_options options)
      : format_(std::move(format)),
        files_(std::move(files)),
        options_(std::move(options)),
        budget_(options_.settings) {
    options_.settings.finish();
  }

  bool next(std::size_t most, batch& out, std::vector<std::string>& kept) override {
    out.clear(format_->sources().size());
    kept.clear();
    while (out.rows < most && advance()) {
      if (rows_->is_good())
        format_->add_row(rows_->row(), rows_->target(), out);
      else
        format_->add_skipped_row(out);
      if (!options_.keep.empty())
        rows_->parser()->keep(rows_->text().text, rows_->row(), kept);
    }
    return out.rows > 0;
  }

  std::uint64_t skipped_rows() const override { return budget_.spent(); }

 private:
  bool advance() {
    while (!rows_ || !rows_->next()) {
      if (rows_)
        end_file();
      if (next_file_ == files_.size())
        return false;
      rows_.emplace(
          text_file(files_[next_file_++], content_stream::origin::any, format_->encoding()),
          *format_, reading_purpose{options_.labelled, options_.keep}, budget_);
    }
    return true;
  }

  void end_file() {
    if (options_.note) {
      for (const std::string& note : rows_->notes())
        options_.note(fmt::format("{}: {}", rows_->file().name(), note));
      if (next_file_ == files_.size())
        std::ranges::for_each(budget_.notes(), options_.note);
    }
    rows_.reset();
  }

  std::unique_ptr<const text_format> format_;
  std::vector<std::filesystem::path> files_;
  stream_options options_;
  bad_row_budget budget_;
  std::size_t next_file_ = 0;
  std::optional<checked_rows> rows_;
};

}  // namespace

std::string text_format::to_json() const {
  return fmt::format(R"({{"format":"{}","labels":{}{}{}}})", name(), labels_.to_json(),
                     schema_json(), dialect_json());
}

std::unique_ptr<row_stream> text_format::open(std::vector<std::filesystem::path> files,
                                              stream_options options) const {
  std::unique_ptr<text_format> adjusted = clone();
  adjusted->expect_other_files();
  adjusted->read_dialect(options.settings);
  if (options.settings.has("label_values")) {
    adjusted->labels_ = label_map(options.settings, labels_.kind());
    adjusted->labels_.keep(labels_);
  }
  return std::make_unique<text_stream>(std::move(adjusted), std::move(files), std::move(options));
}

void text_format::continue_from(std::shared_ptr<const text_format> earlier) {
  labels_.keep(earlier->labels_);
  earlier_ = std::move(earlier);
}

void text_format::add_row(const parsed_row& row, float label, batch& out) const {
  add_sources(row, out);
  out.labels.push_back(label);
  out.weights.push_back(row.weight);
  ++out.rows;
}

void text_format::add_skipped_row(batch& out) const {
  for (std::size_t index = 0; index < sources_.size(); ++index) {
    if (sources_[index].kind == source_kind::keys)
      out.keys[index].ends.push_back(out.keys[index].entries.size());
    else
      out.sources[index].resize((out.rows + 1) * element_count(sources_[index].row_shape));
  }
  out.labels.push_back(0);
  out.weights.push_back(0);
  ++out.rows;
}

void text_format::read_dialect(section& options) {
  if (options.has("encoding"))
    encoding_ = read_encoding(options);
  comment_ = options.text("comment", comment_);
  if (!comment_.empty() && (!is_printable(comment_) || trim(comment_) != comment_))
    throw options.refuse("comment",
                         "must be the visible text that begins a comment, such as \"#\"");
}

std::string text_format::dialect_json() const {
  std::string members;
  if (encoding_ != text_encoding::unknown)
    members +=
        ",\"encoding\":" + json_string(encoding_names.at(static_cast<std::size_t>(encoding_)));
  if (!comment_.empty())
    members += ",\"comment\":" + json_string(comment_);
  return members;
}

}  // namespace troupe::internal
