#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "apps/arrow_reader/channel.hpp"
#include "apps/arrow_reader/stored_table.hpp"

namespace troupe::arrow_reader {
namespace {

/// The base class makes each `ReadAt` a `Seek` and a `Read` under its lock.
class fetched_file final : public arrow::io::RandomAccessFile {
 public:
  explicit fetched_file(std::int64_t size) : size_(size) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return size_; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Status Seek(std::int64_t position) override {
    if (position < 0)
      return arrow::Status::Invalid("it points before its start");
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t most, void* out) override {
    const std::int64_t count = readable(most);
    for (std::int64_t done = 0; done < count;) {
      const auto part = std::min<std::int64_t>(count - done, protocol::most_fetched_bytes);
      protocol::frame_builder asked;
      asked.put(position_);
      asked.put_count(part);
      send_frame(protocol::frame_kind::fetch, asked.bytes());
      const request answer = receive_request();
      if (answer.kind != protocol::frame_kind::fetched || std::ssize(answer.content) != part)
        return arrow::Status::IOError("its bytes did not come");
      std::memcpy(static_cast<char*>(out) + done, answer.content.data(), answer.content.size());
      done += part;
      position_ += part;
    }
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t most) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(readable(most), arrow::system_memory_pool()));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }

 private:
  std::int64_t readable(std::int64_t most) const {
    return std::max<std::int64_t>(std::min(most, size_ - position_), 0);
  }

  std::int64_t size_;
  std::int64_t position_ = 0;
};

}  // namespace

stored_bytes open_fetched(std::int64_t size) {
  return std::make_shared<fetched_file>(size);
}

}  // namespace troupe::arrow_reader
