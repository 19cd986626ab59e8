#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "apps/arrow_reader/stored_table.hpp"

namespace troupe::arrow_reader {
namespace {

/// Once a group has decoded to this much more than it declares, it is measured.
constexpr double most_undeclared_bytes = 0x1p27;

/// What the file says that these columns take once decoded. It may understate, or lie.
double declared_bytes(const parquet::RowGroupMetaData& group, const std::vector<int>& leaves) {
  double bytes = 8 * static_cast<double>(group.num_rows());
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    const auto sizes = chunk->size_statistics();
    const std::int64_t texts = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
    const double width = std::max(8, group.schema()->Column(leaf)->type_length());
    bytes +=
        std::max({0.0, width * static_cast<double>(chunk->num_values()), static_cast<double>(texts),
                  static_cast<double>(chunk->total_uncompressed_size())});
  }
  return bytes;
}

/// By its first rows. Its buffers would not tell, since they may hold a whole dictionary.
double sampled_bytes(const arrow::RecordBatch& batch, std::span<const column> wanted) {
  const auto first = batch.Slice(0, 16);
  double bytes = 0;
  for (const column& each : wanted)
    bytes += estimate_encoded_bytes(each, *first);
  return bytes * static_cast<double>(batch.num_rows()) /
         static_cast<double>(std::max<std::int64_t>(first->num_rows(), 1));
}

std::int64_t rows_in_16_mib(std::int64_t rows, double their_bytes) {
  return static_cast<std::int64_t>(
      std::clamp(0x1p24 * static_cast<double>(rows) / (their_bytes + 1), 1.0, 4096.0));
}

/// Older writers do not declare the length of texts. This adds it up without copying any out of a
/// dictionary, and so far faster than they could be decoded.
void require_short_texts(parquet::RowGroupReader& group, const std::vector<int>& leaves) {
  constexpr int step = 256;
  std::array<parquet::ByteArray, step> texts;
  std::array<std::int16_t, step> definitions{};
  std::array<std::int16_t, step> repetitions{};
  double bytes = 0;
  for (const int leaf : leaves) {
    if (group.metadata()->schema()->Column(leaf)->physical_type() != parquet::Type::BYTE_ARRAY)
      continue;
    const auto column = std::static_pointer_cast<parquet::ByteArrayReader>(group.Column(leaf));
    for (std::int64_t count = 0; column->ReadBatch(step, definitions.data(), repetitions.data(),
                                                   texts.data(), &count) > 0;) {
      for (const parquet::ByteArray& text : std::span{texts}.first(count))
        bytes += text.len;
      require_small_group(bytes);
    }
  }
}

class parquet_table final : public stored_table {
 public:
  explicit parquet_table(const stored_bytes& file) {
    // Pages are read one by one, so that memory does not grow with a row group.
    parquet::ReaderProperties pages(arrow::system_memory_pool());
    pages.enable_buffered_stream();
    pages.set_buffer_size(std::int64_t{64} << 10U);
    pages.set_footer_read_size(4096);
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays(false);
    arrays.set_pre_buffer(false);
    // As nanoseconds, Spark's times would wrap around outside the years 1677 to 2262.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    arrays.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file, pages));
    reader_ =
        checked(builder.memory_pool(arrow::system_memory_pool())->properties(arrays)->Build());
    check(reader_->GetSchema(&schema_));
    metadata_ = reader_->parquet_reader()->metadata();
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::vector<row_group> groups() const override {
    std::vector<row_group> found;
    std::uint64_t rows = 0;
    for (int index = 0; index < metadata_->num_row_groups(); ++index) {
      const auto group = metadata_->RowGroup(index);
      if (group->num_rows() < 0)
        throw std::runtime_error("a row group has a negative count of rows");
      // Older writers give only the size before compression.
      const std::int64_t bytes = group->total_compressed_size() > 0 ? group->total_compressed_size()
                                                                    : group->total_byte_size();
      found.push_back({static_cast<std::uint64_t>(group->num_rows()),
                       static_cast<std::uint64_t>(std::max<std::int64_t>(bytes, 0))});
      rows += found.back().rows;
    }
    // Some writers have left the total at 0.
    if (metadata_->num_rows() > 0 && rows != static_cast<std::uint64_t>(metadata_->num_rows()))
      throw std::runtime_error("its row groups do not add up to its count of rows");
    return found;
  }

  void read(int group, std::span<const column> wanted, const batch_sink& sink) override {
    std::set<int> distinct;
    for (const column& each : wanted)
      distinct.insert(each.leaf);
    const std::vector<int> leaves(distinct.begin(), distinct.end());
    const auto declared = metadata_->RowGroup(group);
    const double bytes = declared_bytes(*declared, leaves);
    require_small_group(bytes);
    const std::int64_t most_rows = rows_in_16_mib(declared->num_rows(), bytes);
    // The first batch is small, since the rows may be far longer than declared.
    reader_->set_batch_size(std::min<std::int64_t>(most_rows, 16));

    const auto batches = checked(reader_->GetRecordBatchReader({group}, leaves));
    std::int64_t rows = 0;
    double decoded = 0;
    bool is_measured = false;
    while (const auto batch = checked(batches->Next())) {
      check(batch->Validate());
      rows += batch->num_rows();
      if (rows > declared->num_rows())
        break;
      const double batch_bytes = sampled_bytes(*batch, wanted);
      decoded += batch_bytes;
      if (decoded > 2 * bytes + most_undeclared_bytes && !std::exchange(is_measured, true))
        require_short_texts(*reader_->parquet_reader()->RowGroup(group), leaves);
      sink(*batch);
      // Troupe is quickest with batches that end at round numbers.
      const std::int64_t step = std::min(most_rows, rows_in_16_mib(batch->num_rows(), batch_bytes));
      reader_->set_batch_size(step - rows % step);
    }
    if (rows != declared->num_rows()) {
      throw std::runtime_error("the row group does not have the " +
                               std::to_string(declared->num_rows()) + " rows that it declares");
    }
  }

  std::string describe_place(int group, std::uint64_t rows) const override {
    for (int earlier = 0; earlier < group; ++earlier)
      rows += metadata_->RowGroup(earlier)->num_rows();
    return "row group " + std::to_string(group + 1) + ", from row " + std::to_string(rows + 1);
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
};

}  // namespace

std::unique_ptr<stored_table> open_parquet(const stored_bytes& file) {
  return std::make_unique<parquet_table>(file);
}

}  // namespace troupe::arrow_reader
