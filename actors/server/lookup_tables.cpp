#include "actors/server/lookup_tables.hpp"

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {
namespace {

void append_rows(const keyed_rows& rows, std::vector<payload>& keys, table_rows& values,
                 buffer_pool& pool) {
  keys.push_back(pool.copy_of<std::uint64_t>(rows.keys));
  values.push_back(pool.copy_of<float>(rows.values));
}

std::span<const float> rows_for(const payload& keys, const payload& rows, std::size_t dim) {
  if (rows.view<float>().size() != keys.view<std::uint64_t>().size() * dim)
    throw failure("a sync brought rows that do not match their keys");
  return rows.view<float>();
}

}  // namespace

table_rows lookup_tables::read(const message::get_rows& request, buffer_pool& pool) const {
  const auto keys = request.keys.view<std::uint64_t>();
  table_rows rows;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    rows.push_back(pool.allocate<float>(keys.size() * layout_.dims[table]));
    tables_[table].pull(keys, request.kind, rows.back().writable<float>());
  }
  return rows;
}

std::optional<lookup_tables::bad_row> lookup_tables::apply(const row_shares& shares,
                                                           const step_factors& factors) {
  ++updates_;
  merge_keys(shares);
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    sum_gradients(shares, table);
    if (!changes_.empty())
      changes_[table].note(tables_[table], numbering_.keys());
    if (const auto key =
            tables_[table].apply({updates_, numbering_.keys(), occurrences_, gradient_, factors}))
      return bad_row{table, *key};
  }
  return std::nullopt;
}

void lookup_tables::add_squares(const row_shares& shares, square_sum& total) {
  merge_keys(shares);
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    sum_gradients(shares, table);
    total.add(gradient_);
  }
}

void lookup_tables::merge_keys(const row_shares& shares) {
  std::size_t most = 0;
  for (const message::update_rows& share : shares)
    most += share.keys.view<std::uint64_t>().size();
  numbering_.reset(most);
  places_.clear();
  occurrences_.assign(most, 0);
  for (const message::update_rows& share : shares) {
    const auto keys = share.keys.view<std::uint64_t>();
    const auto occurrences = share.occurrences.view<std::uint32_t>();
    for (std::size_t index = 0; index < keys.size(); ++index) {
      places_.push_back(numbering_.number_of(keys[index]));
      occurrences_[places_.back()] += occurrences[index];
    }
  }
  occurrences_.resize(numbering_.keys().size());
}

void lookup_tables::sum_gradients(const row_shares& shares, std::size_t table) {
  const std::size_t dim = layout_.dims[table];
  gradient_.assign(numbering_.keys().size() * dim, 0);
  std::span<const std::uint32_t> places = places_;
  for (const message::update_rows& share : shares) {
    const std::size_t count = share.keys.view<std::uint64_t>().size();
    add_rows(share.gradients[table].view<float>(), places.first(count), dim, gradient_);
    places = places.subspan(count);
  }
}

pinned_lookup lookup_tables::snapshot() {
  pinned_lookup pinned{{}, updates_};
  for (sparse_table& table : tables_)
    pinned.tables.push_back(table.snapshot());
  return pinned;
}

void lookup_tables::replicate(std::vector<table_master> masters) {
  masters_ = std::move(masters);
  for (const std::uint32_t dim : layout_.dims)
    changes_.emplace_back(dim);
}

void lookup_tables::take_changes(message::sync_rows& out, buffer_pool& pool) {
  out.updates = updates_;
  for (std::size_t table = 0; table < tables_.size(); ++table)
    append_rows(changes_[table].take(tables_[table]), out.keys, out.changes, pool);
}

message::synced_rows lookup_tables::exchange(std::uint32_t server_group,
                                             const message::sync_rows& changes, buffer_pool& pool) {
  message::synced_rows reply{changes.lookup};
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    const payload& keys = changes.keys.at(table);
    append_rows(
        masters_.at(table).exchange(server_group, keys.view<std::uint64_t>(),
                                    rows_for(keys, changes.changes.at(table), layout_.dims[table]),
                                    changes.scale, changes.updates),
        reply.keys, reply.global, pool);
  }
  return reply;
}

void lookup_tables::merge(const message::synced_rows& reply) {
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    const payload& keys = reply.keys.at(table);
    changes_[table].merge(tables_[table], keys.view<std::uint64_t>(),
                          rows_for(keys, reply.global.at(table), layout_.dims[table]));
  }
}

void lookup_tables::add_sizes(figure_list& figures) const {
  for (const sparse_table& table : tables_) {
    add_figure(figures, measure::held_rows, table.rows(), table.settings().name);
    add_figure(figures, measure::held_bytes, table.memory_bytes(), table.settings().name);
  }
}

}  // namespace troupe::internal
