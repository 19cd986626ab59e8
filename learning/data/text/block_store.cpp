#include "learning/data/text/block_store.hpp"

#include <fcntl.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace troupe::internal {
namespace {

constexpr std::size_t most_piece_bytes = std::size_t{1} << 20U;

/// A longer row is cached without the columns that the model ignores.
constexpr std::size_t long_row_bytes = 1024;

/// What the index and the cache keep for a block, beside its pieces.
constexpr std::size_t block_entry_bytes = 32;

void put_row(std::string_view text, std::string& out) {
  const auto length = static_cast<std::uint32_t>(text.size());
  out.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
}

std::string_view take_row(std::string_view& rows) {
  std::uint32_t length = 0;
  std::memcpy(&length, rows.data(), sizeof length);
  const std::string_view text = rows.substr(sizeof length, length);
  rows.remove_prefix(sizeof length + length);
  return text;
}

std::string with_short_rows(std::string_view rows, const row_parser& parser) {
  std::string result;
  parsed_row scratch;
  while (!rows.empty())
    put_row(parser.shorten(take_row(rows), scratch), result);
  result.shrink_to_fit();
  return result;
}

std::size_t count_rows(std::string_view rows) {
  std::size_t count = 0;
  for (; !rows.empty(); ++count)
    take_row(rows);
  return count;
}

}  // namespace

struct block_store::loaded_block {
  std::vector<std::string> pieces;
  std::vector<stored_row> rows;
};

void block_store::begin_file(std::filesystem::path file, std::shared_ptr<const row_parser> parser) {
  end_piece();
  files_.push_back({std::move(file), std::move(parser)});
}

void block_store::add(const row_text& row) {
  if (row.end_byte - open_piece_.where.first > most_piece_bytes)
    end_piece();
  if (open_rows_.empty())
    open_piece_ = {static_cast<std::uint32_t>(files_.size() - 1), false, {row.first_byte}};
  open_piece_.spilled = open_piece_.spilled || !row.verbatim;
  open_piece_.where.count = row.end_byte - open_piece_.where.first;
  put_row(row.text, open_rows_);
}

void block_store::end_piece() {
  if (open_rows_.empty())
    return;
  open_piece_.bytes = open_rows_.size();
  open_piece_.checksum = XXH3_64bits(open_rows_.data(), open_rows_.size());
  if (open_piece_.spilled)
    open_piece_.where = spill_.write(open_rows_);
  pieces_.push_back(open_piece_);
  open_rows_.clear();
}

void block_store::end_block() {
  end_piece();
  block_ends_.push_back(pieces_.size());
  cache_.add_block();
}

std::span<const block_store::piece> block_store::pieces_of(std::uint32_t block) const {
  const std::size_t first = block == 0 ? 0 : block_ends_[block - 1];
  return std::span{pieces_}.subspan(first, block_ends_[block] - first);
}

void block_store::read_piece(const piece& wanted, std::string& out) const {
  const stored_file& file = files_[wanted.file];
  out.reserve(wanted.bytes);
  if (wanted.spilled) {
    spill_.read(wanted.where, out);
  } else {
    // Opening takes far less than reading, and a job may have more files than descriptors.
    const file_descriptor opened(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!opened.is_open()) {
      throw failure("{}: cannot open it again: {}; data files must stay in place while a job runs",
                    file.path.string(), std::generic_category().message(errno));
    }
    thread_local std::string bytes;
    read_range(opened, file.path.native(), wanted.where, bytes);
    for (std::string_view rest = bytes; !rest.empty();) {
      const record found = *first_record(rest, true, file.parser->syntax());
      if (found.kind == record_kind::row)
        put_row(found.text, out);
      rest.remove_prefix(found.stride);
    }
  }
  if (XXH3_64bits(out.data(), out.size()) != wanted.checksum) {
    throw failure(
        "{}: has changed since it was scanned; data files must stay as they are while a "
        "job runs",
        file.path.string());
  }
}

std::shared_ptr<const block_store::loaded_block> block_store::load(std::uint32_t block) const {
  auto result = std::make_shared<loaded_block>();
  // Rows point into the strings, so those must not move.
  result->pieces.reserve(pieces_of(block).size());
  for (const piece& wanted : pieces_of(block)) {
    const row_parser& parser = *files_[wanted.file].parser;
    std::string& rows = result->pieces.emplace_back();
    read_piece(wanted, rows);
    if (rows.size() > count_rows(rows) * long_row_bytes)
      rows = with_short_rows(rows, parser);
    for (std::string_view rest = rows; !rest.empty();)
      result->rows.push_back({take_row(rest), &parser});
  }
  return result;
}

void block_store::fetch(std::uint32_t first_block, std::span<const row_location> rows,
                        fetched_rows& out) const {
  out.rows.resize(rows.size());
  cache_.fetch(
      first_block, rows, out.blocks, [this](std::uint32_t block) { return load(block); },
      [&](std::size_t index, const loaded_block& block) {
        out.rows[index] = block.rows[rows[index].row];
      });
}

std::uint64_t block_store::resident_bytes(std::uint32_t first_block, std::uint32_t count) const {
  std::uint64_t index = 0;
  std::uint64_t text = 0;
  for (std::uint32_t block = first_block; block < first_block + count; ++block) {
    index += block_entry_bytes + pieces_of(block).size_bytes();
    for (const piece& each : pieces_of(block))
      text += each.bytes;
  }
  return index + text / count * std::min<std::size_t>(count, cached_blocks);
}

}  // namespace troupe::internal
