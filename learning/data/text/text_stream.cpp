#include "learning/data/text/text_stream.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "learning/data/text/checked_rows.hpp"

namespace troupe::internal {
namespace {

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
    row_status last = row_status::row;
    while (out.rows < most) {
      last = advance(!options_.is_prompt || (paused_ && out.rows == 0));
      if (last != row_status::row)
        break;
      if (rows_->is_good())
        format_->add_row(rows_->row(), rows_->target(), out);
      else
        format_->add_skipped_row(out);
      if (!options_.keep.empty())
        rows_->parser()->keep(rows_->text().text, rows_->row(), kept);
    }
    if (rows_)
      rows_->require_sound();
    paused_ = last == row_status::later;
    return out.rows > 0 || paused_;
  }

  std::uint64_t skipped_rows() const override { return budget_.spent(); }

 private:
  row_status advance(bool waits) {
    for (;;) {
      const row_status found = rows_ ? rows_->next(waits) : row_status::end;
      if (found != row_status::end)
        return found;
      if (rows_)
        end_file();
      if (next_file_ == files_.size())
        return row_status::end;
      rows_.emplace(
          text_file(files_[next_file_++], content_stream::origin::any, format_->encoding()),
          *format_, reading_purpose{options_.labelled, options_.keep, {}, options_.knows_key},
          budget_);
    }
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
  /// Whether the last call ended because the writer had paused, so that the next must wait for it.
  bool paused_ = false;
};

}  // namespace

std::unique_ptr<row_stream> make_text_stream(std::unique_ptr<const text_format> format,
                                             std::vector<std::filesystem::path> files,
                                             stream_options options) {
  return std::make_unique<text_stream>(std::move(format), std::move(files), std::move(options));
}

}  // namespace troupe::internal
