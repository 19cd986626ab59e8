#pragma once

#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {

inline const std::vector<source> mixed_sources{{"numeric", {2}},
                                               {"image", {2, 1, 3}},
                                               {"categorical", {3}, source_kind::keys},
                                               {"features", {}, source_kind::keys}};

/// Keys are below this, so each is its own slot. The last is in no row.
inline constexpr std::size_t key_count = 6;

/// It has repeated keys, two keys in a field, an absent field, no keys, and values that sum to 0.
inline batch awkward_rows() {
  const key_rows fields{{{0, 1, 0},
                         {1, 2, 2},
                         {2, -0.5, 2},
                         {1, 1, 1},
                         {1, 0.5, 0},
                         {3, 1, 2},
                         {4, 1, 1},
                         {0, -1, 0}},
                        {3, 6, 6, 8}};
  key_rows plain = fields;
  for (key_entry& entry : plain.entries)
    entry.field = 0;
  return {4,
          {noise(8, "numeric"), noise(24, "image"), {}, {}},
          {1, 0, 1, 0},
          {1, 2, 0.5, 1},
          {{}, {}, fields, plain}};
}

}  // namespace troupe::internal
