#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/file_io.hpp"
#include "learning/data/arrow/grouped_table.hpp"
#include "learning/data/arrow/reader_process.hpp"
#include "learning/data/content_stream.hpp"
#include "learning/store/object_reader.hpp"

namespace troupe::internal {

/// A file of Parquet or Arrow, as a reader process gives it. Errors name the file. They are
/// `bad_input` if it is at fault or no reader is installed, and `failure` if the reader is.
class arrow_file final : public grouped_table {
 public:
  /// These formats are read from their end, so a pipe or a packed file is first copied.
  arrow_file(const std::filesystem::path& file, content_stream::origin allowed);
  arrow_file(const arrow_file&) = delete;
  arrow_file& operator=(const arrow_file&) = delete;
  ~arrow_file() override;

  const std::string& name() const override { return name_; }
  const stored_schema& schema() const override { return schema_; }
  bool is_copy() const override { return is_copy_; }
  void start(range groups, std::span<const std::uint32_t> columns, std::size_t batch_rows) override;
  bool next(decoded_batch& out) override;

 private:
  void copy_from(content_stream& content);
  bool begins_as_table();
  void open_in_reader();
  void ask_for_schema();
  arrow_protocol::frame_kind receive();
  void answer_fetch();
  template <class Action>
  auto talking(const Action& action);

  std::string name_;
  /// The reader gets the descriptor, or else fetches what it needs of the object.
  file_descriptor descriptor_;
  std::optional<object_reader> object_;
  bool is_copy_ = false;
  stored_schema schema_;

  std::unique_ptr<reader_process> reader_;
  bool is_answer_due_ = false;
  std::string frame_;
  std::vector<stored_column> started_columns_;
  std::uint64_t expected_rows_ = 0;
  std::uint64_t received_rows_ = 0;
};

}  // namespace troupe::internal
