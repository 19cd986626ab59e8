#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "learning/data/scan/peer_watch.hpp"
#include "learning/data/scan/piece_source.hpp"

namespace troupe::internal {

/// Gets the pieces of one set parsed, on this node's cores and by the other nodes, and hands them
/// over in their order. Its threads end with it.
///
/// Every node deals the pieces alike. Those of a node that has been given up are dealt again among
/// the rest. Nodes may disagree on that for a while, which costs time but changes no row.
class piece_supply {
 public:
  piece_supply(const piece_source& source, peer_watch& peers);
  piece_supply(const piece_supply&) = delete;
  piece_supply& operator=(const piece_supply&) = delete;
  ~piece_supply();

  /// `first` is where the piece before it has ended, if that is of the same file.
  stored_piece take(std::size_t piece, std::optional<std::uint64_t> first);

 private:
  struct slot {
    std::uint32_t dealt_to = 0;
    /// Who is to parse it now.
    std::uint32_t node = 0;
    bool is_begun = false;
    std::optional<stored_piece> result;
  };

  void deal_again();
  void take_all_pieces(const std::string& reason);
  void help();
  stored_piece find_or_parse(std::size_t piece, std::optional<std::uint64_t> first);

  /// Gets the first piece that is this node's and not begun, if there is one. Unlocks meanwhile.
  bool work_ahead(std::unique_lock<std::mutex>& lock);

  /// What one of this node's threads has made of the piece, if any has begun it.
  std::optional<stored_piece> own_result(std::size_t piece);

  const piece_source& source_;
  peer_watch& peers_;
  const bool is_divided_;
  const std::uint32_t own_node_;
  bool has_all_pieces_ = false;
  std::vector<bool> absent_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<slot> slots_;
  /// No piece before this one is left for this node to begin.
  std::size_t next_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace troupe::internal
