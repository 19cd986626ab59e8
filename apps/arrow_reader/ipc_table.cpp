// Arrow's own two formats. Its file format is also called Feather, in version 2.

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <set>
#include <utility>

#include "apps/arrow_reader/stored_table.hpp"

namespace troupe::arrow_reader {
namespace {

arrow::ipc::IpcReadOptions options_for(std::span<const column> wanted) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = arrow::system_memory_pool();
  options.use_threads = false;
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  std::set<int> fields;
  for (const column& each : wanted)
    fields.insert(each.field);
  options.included_fields.assign(fields.begin(), fields.end());
  return options;
}

/// These formats are Arrow's memory as it was, so nothing has yet checked their offsets.
void pass_on(const arrow::RecordBatch& batch, std::span<const column> wanted,
             const batch_sink& sink) {
  require_small_group(8 * static_cast<double>(batch.num_rows()) *
                      static_cast<double>(wanted.size() + 1));
  if (!wanted.empty())
    check(batch.ValidateFull());
  // With a dictionary or views, a small batch may stand for any amount.
  constexpr std::int64_t step = 4096;
  double bytes = 0;
  for (std::int64_t row = 0; row < batch.num_rows(); row += step) {
    const auto rows = batch.Slice(row, step);
    for (const column& each : wanted)
      require_small_group(bytes += estimate_encoded_bytes(each, *rows));
  }
  sink(batch);
}

class ipc_file final : public stored_table {
 public:
  explicit ipc_file(stored_bytes file)
      : file_(std::move(file)),
        reader_(checked(arrow::ipc::RecordBatchFileReader::Open(file_, options_for({})))),
        schema_(reader_->schema()) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::vector<row_group> groups() const override {
    const auto count = static_cast<std::size_t>(reader_->num_record_batches());
    const std::uint64_t each = checked(file_->GetSize()) / std::max<std::size_t>(count, 1);
    return {count, row_group{.stored_bytes = each}};
  }

  void read(int group, std::span<const column> wanted, const batch_sink& sink) override {
    if (const auto options = options_for(wanted); options.included_fields != fields_) {
      reader_ = checked(arrow::ipc::RecordBatchFileReader::Open(file_, options));
      fields_ = options.included_fields;
    }
    pass_on(*checked(reader_->ReadRecordBatch(group)), wanted, sink);
  }

  std::string describe_place(int group, std::uint64_t rows) const override {
    return "record batch " + std::to_string(group + 1) + ", from its row " +
           std::to_string(rows + 1);
  }

 private:
  stored_bytes file_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  /// Those that `reader_` reads.
  std::vector<int> fields_;
};

/// A stream has no index, and so is one group.
class ipc_stream final : public stored_table {
 public:
  explicit ipc_stream(stored_bytes file)
      : file_(std::move(file)), size_(checked(file_->GetSize())) {}

  std::shared_ptr<arrow::Schema> schema() const override {
    return checked(arrow::ipc::RecordBatchStreamReader::Open(from_start(), options_for({})))
        ->schema();
  }

  std::vector<row_group> groups() const override {
    return {{.stored_bytes = static_cast<std::uint64_t>(size_)}};
  }

  bool is_stream() const override { return true; }

  void read(int /*group*/, std::span<const column> wanted, const batch_sink& sink) override {
    const auto bytes = from_start();
    const auto batches =
        checked(arrow::ipc::RecordBatchStreamReader::Open(bytes, options_for(wanted)));
    while (const auto batch = checked(batches->Next()))
      pass_on(*batch, wanted, sink);
    // Arrow takes the end of the file for the end of the stream, and stops at the first mark.
    if (checked(bytes->Tell()) != size_)
      throw refusal("more follows the end of its Arrow stream; give each stream a file of its own");
    if (checked(file_->ReadAt(size_ - 8, 8))->ToString() !=
        std::string("\xFF\xFF\xFF\xFF\0\0\0\0", 8))
      throw std::runtime_error("the stream lacks the mark of its end");
  }

  std::string describe_place(int /*group*/, std::uint64_t rows) const override {
    return "from row " + std::to_string(rows + 1);
  }

 private:
  std::shared_ptr<arrow::io::InputStream> from_start() const {
    return checked(arrow::io::RandomAccessFile::GetStream(file_, 0, size_));
  }

  stored_bytes file_;
  std::int64_t size_;
};

}  // namespace

std::unique_ptr<stored_table> open_ipc_file(const stored_bytes& file) {
  return std::make_unique<ipc_file>(file);
}

std::unique_ptr<stored_table> open_ipc_stream(const stored_bytes& file) {
  return std::make_unique<ipc_stream>(file);
}

}  // namespace troupe::arrow_reader
