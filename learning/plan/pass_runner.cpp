#include "learning/plan/pass_runner.hpp"

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/linear_products.hpp"

namespace troupe::internal {
namespace {

template <class Element>
std::span<Element> room_for(round_memory& memory, std::uint32_t subject, std::size_t count) {
  return {reinterpret_cast<Element*>(memory.room(subject, count * sizeof(Element)).data()), count};
}

template <class Element>
std::span<const Element> result_of(round_memory& memory, std::uint32_t subject) {
  const std::span<const std::byte> bytes = memory.result(subject);
  return {reinterpret_cast<const Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

}  // namespace

pass_runner::pass_runner(const std::shared_ptr<const graph>& model, const plan& layout,
                         std::uint32_t rank, const std::vector<std::size_t>& batch_sizes,
                         std::uint32_t threads)
    : model_(*model),
      layout_(layout),
      rank_(rank),
      exchanges_(layout, rank, batch_sizes),
      training_(training_operations(model_, layout, exchanges_)),
      evaluation_(evaluation_operations(model_, layout, exchanges_)),
      parameters_(model_, layout, rank),
      net_(model, threads, layout.parts, rank) {
  for (std::uint32_t index = 0; index < layout.buckets.size(); ++index) {
    const bucket& whole = layout.buckets[index];
    if (whole.factored)
      factored_[model_.parameters[whole.pieces.front().parameter].layer].bucket = index;
  }
}

void pass_runner::begin(std::span<const batch> rows, std::size_t batch_rows,
                        const pass_context& context) {
  batch_rows_ = batch_rows;
  is_training_ = context.set == phase::train;
  net_.begin(rows, batch_rows, context);
  parameters_.begin_round();
}

void pass_runner::compute(const operation& task, round_memory& memory, const table_pass& table) {
  const std::size_t subject = task.subject;
  const auto sums = [&](direction way, std::size_t count) {
    return room_for<double>(memory, worker_exchanges::sums_subject(subject, way), count);
  };
  switch (static_cast<pass_action>(task.action)) {
    case pass_action::sum_forward:
      return net_.sum_forward(subject, parameters_.values(subject, memory),
                              sums(direction::forward, model_.layers[subject].traits.forward_sums));
    case pass_action::forward:
      take_sums(subject, direction::forward, memory);
      return net_.forward(subject, lend_values(subject, memory), table);
    case pass_action::sum_backward:
      return net_.sum_backward(
          subject, parameters_.values(subject, memory),
          sums(direction::backward, model_.layers[subject].traits.backward_sums));
    case pass_action::backward:
      take_sums(subject, direction::backward, memory);
      return run_backward(subject, memory, table);
    case pass_action::pack_values:
      return pack(subject, direction::forward, memory);
    case pass_action::unpack_values:
      return unpack(subject, direction::forward, memory);
    case pass_action::pack_gradients:
      return pack(subject, direction::backward, memory);
    case pass_action::unpack_gradients:
      return unpack(subject, direction::backward, memory);
    default:
      throw failure("\"{}\" is no operation on a layer or a connection", task.name);
  }
}

std::span<const float> pass_runner::lend_values(std::size_t layer, round_memory& memory) {
  const auto found = factored_.find(layer);
  if (found == factored_.end())
    return parameters_.values(layer, memory);
  auto& [index, runs] = found->second;
  const bucket& whole = layout_.buckets[index];
  runs.resize(whole.slices.count);
  for (std::size_t place = 0; place < runs.size(); ++place)
    runs[place] = memory.slice_values(index, place);
  const auto bias = runs.back().last(whole.count - whole.pieces.front().elements.count);
  runs.back() = runs.back().first(runs.back().size() - bias.size());
  net_.lend_weight(layer, runs);
  return bias;
}

void pass_runner::run_backward(std::size_t layer, round_memory& memory, const table_pass& table) {
  const std::span<const float> values = lend_values(layer, memory);
  if (const auto found = factored_.find(layer); found != factored_.end()) {
    const std::uint32_t index = found->second.bucket;
    const std::size_t width = factor_width(*layout_.buckets[index].factored);
    net_.backward(layer, values, memory.factors(index, net_.rows_of_layer(layer) * width));
    return;
  }
  net_.backward(layer, values, parameters_.gradient_room(layer, memory), table);
  parameters_.keep_gradients(layer, memory);
}

void pass_runner::take_sums(std::size_t layer, direction way, round_memory& memory) {
  if (is_training_ && shares_sums(model_, layout_, layer, way))
    net_.take_sums(layer, result_of<double>(memory, worker_exchanges::sums_subject(layer, way)));
}

pass_runner::ends pass_runner::ends_of(std::size_t connection, direction way) {
  const activation& output = layout_.parts.activations[connection];
  const activation& input = layout_.parts.activations[output.inputs.front()];
  if (way == direction::forward)
    return {input, output, net_.output_of(output.inputs.front())};
  return {output, input, net_.gradient_of(connection)};
}

void pass_runner::pack(std::size_t connection, direction way, round_memory& memory) {
  const ends both = ends_of(connection, way);
  const connection_traffic& traffic = exchanges_.traffic(connection, way);
  const tile held = tile_of(both.from, rank_, batch_rows_);
  for (const transfer end : traffic.outgoing) {
    const tile sent = overlap(held, tile_of(both.to, end.peer, batch_rows_));
    move_overlap(held, both.values, sent, room_for<float>(memory, end.subject, sent.size()));
  }
  const tile wanted = tile_of(both.to, rank_, batch_rows_);
  for (const transfer end : traffic.incoming) {
    if (end.peer != rank_)
      room_for<float>(memory, end.subject,
                      overlap(tile_of(both.from, end.peer, batch_rows_), wanted).size());
  }
}

void pass_runner::unpack(std::size_t connection, direction way, round_memory& memory) {
  const ends both = ends_of(connection, way);
  const bool is_forward = way == direction::forward;
  const tile wanted = tile_of(both.to, rank_, batch_rows_);
  const std::span<float> out =
      is_forward ? net_.room_for_output(connection) : net_.room_for_input_gradient(connection);
  if (!is_forward)
    set_zero(out);
  const arrival how = is_forward ? arrival::overwrites : arrival::adds;
  for (const transfer end : exchanges_.traffic(connection, way).incoming) {
    const tile theirs = tile_of(both.from, end.peer, batch_rows_);
    if (end.peer == rank_)
      move_overlap(theirs, both.values, wanted, out, how);
    else
      move_overlap(overlap(theirs, wanted), result_of<float>(memory, end.subject), wanted, out,
                   how);
  }
  if (!is_forward)
    net_.keep_input_gradients(connection);
}

}  // namespace troupe::internal
