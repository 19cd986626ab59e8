#include "learning/data/text/file_stream.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "learning/data/text/file_check.hpp"

namespace troupe::internal {
namespace {

class file_stream final : public row_stream {
 public:
  file_stream(std::unique_ptr<const row_format> format, std::vector<std::filesystem::path> files,
              stream_options options, const table_source* table)
      : format_(std::move(format)),
        files_(std::move(files)),
        options_(std::move(options)),
        table_(table),
        budget_(options_.settings) {
    options_.settings.finish();
    if (table_ == nullptr)
      format_->check_files(files_, {options_.labelled, options_.keep});
  }

  bool next(std::size_t most, batch& out, std::vector<std::string>& kept) override {
    out.clear(format_->sources().size());
    kept.clear();
    row_status last = row_status::row;
    while (out.rows < most) {
      last = advance(most - out.rows, !options_.is_prompt || (paused_ && out.rows == 0));
      if (last != row_status::row)
        break;
      add_rows(out);
      std::ranges::move(rows_.kept, std::back_inserter(kept));
    }
    if (check_)
      check_->require_sound();
    paused_ = last == row_status::later;
    return out.rows > 0 || paused_;
  }

  std::uint64_t skipped_rows() const override { return budget_.spent(); }

 private:
  row_status advance(std::size_t most, bool waits) {
    for (;;) {
      const row_status found = reader_ ? reader_->next(most, waits, rows_) : row_status::end;
      if (found != row_status::end)
        return found;
      if (reader_)
        end_file();
      if (next_file_ == files_.size())
        return row_status::end;
      const reading_purpose purpose{.labelled = options_.labelled,
                                    .keep = options_.keep,
                                    .knows_key = options_.knows_key,
                                    .table = table_};
      reader_ = format_->open_rows(files_[next_file_++], purpose);
      check_.emplace(reader_->describe(), *format_, purpose, budget_);
    }
  }

  void add_rows(batch& out) {
    ready_.clear();
    for (const std::optional<float> target : check_->check(rows_)) {
      const std::size_t row = ready_.size();
      ready_.push_back(target ? ready_row{rows_.words_of(row), *target, rows_.weights[row],
                                          check_->later_labels(row)}
                              : ready_row{});
    }
    format_->finish(ready_, out);
  }

  void end_file() {
    check_->end_piece(reader_->report());
    check_->require_sound();
    if (options_.note) {
      for (const std::string& note : check_->notes())
        options_.note(fmt::format("{}: {}", check_->name(), note));
      if (next_file_ == files_.size())
        std::ranges::for_each(budget_.notes(), options_.note);
    }
    check_.reset();
    reader_.reset();
  }

  std::unique_ptr<const row_format> format_;
  std::vector<std::filesystem::path> files_;
  stream_options options_;
  const table_source* table_;
  bad_row_budget budget_;
  std::size_t next_file_ = 0;
  std::unique_ptr<row_reader> reader_;
  std::optional<file_check> check_;
  extracted_rows rows_;
  std::vector<ready_row> ready_;
  /// Whether the last call ended because the writer had paused, so that the next must wait for it.
  bool paused_ = false;
};

}  // namespace

std::unique_ptr<row_stream> make_file_stream(std::unique_ptr<const row_format> format,
                                             std::vector<std::filesystem::path> files,
                                             stream_options options, const table_source* table) {
  return std::make_unique<file_stream>(std::move(format), std::move(files), std::move(options),
                                       table);
}

}  // namespace troupe::internal
