#include "learning/data/arrow/arrow_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "config/plain_text.hpp"
#include "learning/data/arrow/reader_pool.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

using arrow_protocol::frame_kind;

error no_arrow_reader(std::string_view file) {
  const char* const named = std::getenv("TROUPE_ARROW_READER");
  return bad_input(
      "{}: reading Parquet or Arrow needs Apache Arrow and the program troupe-arrow-reader, which "
      "{}; "
      "install both with troupe-install-arrow (apps/arrow_reader/install.sh in Troupe's source), "
      "which takes Arrow from the system, or libparquet from conda-forge with micromamba",
      file,
      named != nullptr && *named != '\0'
          ? fmt::format("is not at {}, as TROUPE_ARROW_READER says", named)
          : "was not found");
}

}  // namespace

/// Names the file in what the reader does wrong, and gives that reader up.
template <class Action>
auto arrow_file::talking(const Action& action) {
  try {
    return action();
  } catch (const arrow_protocol::malformed_frame& thrown) {
    const error fault = reader_->fault(fmt::format("answered wrongly: {}", thrown.what()));
    reader_.reset();
    throw failure("{}: {}", name_, fault.what());
  } catch (const error& thrown) {
    // What a refused file has done to the reader is unknown too.
    reader_.reset();
    if (thrown.kind() == error_kind::bad_input)
      throw;
    throw failure("{}: {}", name_, thrown.what());
  }
}

arrow_file::arrow_file(const std::filesystem::path& file, content_stream::origin allowed)
    : name_(file) {
  if (is_s3(file))
    object_.emplace(object_reader::open(file));
  else if (can_be_read_again(file))
    descriptor_ = file_descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!begins_as_table()) {
    content_stream content(file, allowed);
    name_ = content.source().name();
    is_copy_ = (!object_ && !descriptor_.is_open()) || !content.packing().empty();
    if (is_copy_)
      copy_from(content);
  }
  talking([&] {
    open_in_reader();
    schema_ = decode_schema(frame_);
  });
}

arrow_file::~arrow_file() {
  if (reader_ && !is_answer_due_)
    keep_idle_reader(std::move(reader_));
}

bool arrow_file::begins_as_table() {
  std::string start(4, '\0');
  if (object_)
    object_->read_at(0, std::as_writable_bytes(std::span{start}));
  else if (::pread(descriptor_.number(), start.data(), start.size(), 0) <= 0)
    return false;
  return start == "PAR1" || start == "ARRO" || start == "\xFF\xFF\xFF\xFF";
}

void arrow_file::copy_from(content_stream& content) {
  object_.reset();
  const std::string folder = folder_for_temporaries();
  descriptor_ = create_unnamed_file(folder);
  std::vector<std::byte> bytes(std::size_t{1} << 20U);
  for (std::size_t count = bytes.size(); count == bytes.size();) {
    count = descriptor_.is_open() ? content.read(bytes) : 0;
    if (!descriptor_.is_open() || !write_all(descriptor_, std::span{bytes}.first(count))) {
      throw failure(
          "{}: cannot copy it to a temporary file in {}: {}; set TMPDIR to another folder", name_,
          folder, std::generic_category().message(errno));
    }
    // The reader will say what it is instead.
    if (!begins_as_table())
      return;
  }
}

void arrow_file::open_in_reader() {
  reader_ = take_idle_reader();
  if (reader_) {
    try {
      return ask_for_schema();
    } catch (const store_away&) {
      throw;
    } catch (const error&) {
      // It may have been killed while idle. A new one will say whether the file is at fault.
    }
  }
  const auto program = find_arrow_reader();
  if (!program)
    throw no_arrow_reader(name_);
  reader_ = std::make_unique<reader_process>(*program);
  ask_for_schema();
}

void arrow_file::ask_for_schema() {
  is_answer_due_ = true;
  arrow_protocol::frame_builder request;
  if (object_)
    request.put(object_->size());
  reader_->send(frame_kind::open, request.bytes(), object_ ? nullptr : &descriptor_);
  arrow_protocol::require(receive() == frame_kind::schema, "it gave no schema");
  is_answer_due_ = false;
}

frame_kind arrow_file::receive() {
  frame_kind kind = reader_->receive(frame_);
  for (; kind == frame_kind::fetch; kind = reader_->receive(frame_))
    answer_fetch();
  if (kind != frame_kind::refusal)
    return kind;
  arrow_protocol::frame_parser refusal(frame_);
  const std::string place = plain_text(refusal.take_text().substr(0, 1000));
  throw bad_input("{}{}{}: {}", name_, place.empty() ? "" : ", ", place,
                  plain_text(refusal.take_text().substr(0, 1000)));
}

void arrow_file::answer_fetch() {
  arrow_protocol::frame_parser request(frame_);
  const auto offset = request.take<std::uint64_t>();
  const auto count = request.take<std::uint32_t>();
  arrow_protocol::require(object_ && count <= arrow_protocol::most_fetched_bytes,
                          "it asked for bytes that it cannot have");
  frame_.resize(count);
  frame_.resize(object_->read_at(offset, std::as_writable_bytes(std::span{frame_})));
  reader_->send(frame_kind::fetched, frame_);
}

void arrow_file::start(range groups, std::span<const std::uint32_t> columns,
                       std::size_t batch_rows) {
  arrow_protocol::frame_builder request;
  request.put_count(groups.first);
  request.put_count(groups.count);
  request.put_count(std::clamp<std::size_t>(batch_rows, 1, arrow_protocol::most_batch_rows));
  request.put_count(columns.size());
  for (const std::uint32_t place : columns)
    request.put(place);
  started_columns_ = schema_.columns_at(columns);
  received_rows_ = 0;
  expected_rows_ = 0;
  for (const stored_group& group : std::span{schema_.groups}.subspan(groups.first, groups.count))
    expected_rows_ += std::min(group.rows, arrow_protocol::unknown_rows - expected_rows_);
  talking([&] {
    if (!reader_ || is_answer_due_)
      open_in_reader();
    is_answer_due_ = true;
    reader_->send(frame_kind::read, request.bytes());
  });
}

bool arrow_file::next(decoded_batch& out) {
  if (!is_answer_due_)
    return false;
  if (!reader_)
    throw failure("{}: cannot be read on after an error", name_);
  return talking([&] {
    const frame_kind kind = receive();
    if (kind == frame_kind::batch) {
      decode_batch(frame_, started_columns_, out);
      received_rows_ += out.rows;
      arrow_protocol::require(received_rows_ <= expected_rows_, "it gave too many rows");
      return true;
    }
    arrow_protocol::require(kind == frame_kind::end, "it gave no rows");
    arrow_protocol::require(
        arrow_protocol::frame_parser(frame_).take<std::uint64_t>() == received_rows_ &&
            (expected_rows_ == received_rows_ || expected_rows_ == arrow_protocol::unknown_rows),
        "it gave too few rows");
    is_answer_due_ = false;
    return false;
  });
}

}  // namespace troupe::internal
