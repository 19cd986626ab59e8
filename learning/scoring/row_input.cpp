#include "learning/scoring/row_input.hpp"

#include "learning/data/read_ahead.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {
namespace {

class watched_stream final : public row_stream {
 public:
  watched_stream(std::unique_ptr<row_stream> stream, std::function<void()> before_batch)
      : stream_(std::move(stream)), before_batch_(std::move(before_batch)) {}

  bool next(std::size_t most, batch& out, std::vector<std::string>& kept) override {
    before_batch_();
    return stream_->next(most, out, kept);
  }

  std::uint64_t skipped_rows() const override { return stream_->skipped_rows(); }

 private:
  std::unique_ptr<row_stream> stream_;
  std::function<void()> before_batch_;
};

}  // namespace

std::string row_input::name() const {
  if (table_ != nullptr)
    return table_->name();
  return files_.size() == 1 ? files_.front().string() : "the files";
}

std::unique_ptr<row_stream> row_input::open(const preprocessor& format,
                                            stream_options options) const {
  return watched(table_ != nullptr ? open_table(format, std::move(options))
                                   : format.open(files_, std::move(options)));
}

std::unique_ptr<row_stream> row_input::open_reading_ahead(const preprocessor& format,
                                                          stream_options options) const {
  return watched(table_ != nullptr
                     ? read_ahead(open_table(format, std::move(options)))
                     : internal::open_reading_ahead(format, files_, std::move(options)));
}

std::unique_ptr<row_stream> row_input::open_table(const preprocessor& format,
                                                  stream_options options) const {
  const auto* const rows = dynamic_cast<const row_format*>(&format);
  if (rows == nullptr) {
    throw bad_input("{}: is a table, but this model was trained on {} files; give it such files",
                    name(), format.name());
  }
  return rows->open_in_memory(*table_, std::move(options));
}

std::unique_ptr<row_stream> row_input::watched(std::unique_ptr<row_stream> stream) const {
  if (!before_batch)
    return stream;
  return std::make_unique<watched_stream>(std::move(stream), before_batch);
}

}  // namespace troupe::internal
