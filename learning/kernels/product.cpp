// Chooses who computes a matrix product. Troupe's own tiles are faster than oneDNN's matmul at a
// Worker's sizes. That is left with bfloat16, and with the CPUs for which the tiles have no code of
// their own. It is compiled for each shape, and is slow on thin ones.

#include <algorithm>
#include <map>

#include "config/error.hpp"
#include "learning/kernels/dot_products.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/primitive.hpp"
#include "learning/kernels/rounding.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/kernels/tiled_product.hpp"
#include "learning/kernels/vector_unit.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t thinnest_for_matmul = 8;
constexpr std::size_t thinnest_for_tiles = 4;

/// All that a primitive is compiled for.
struct product_form {
  std::size_t count = 1;
  std::size_t rows = 0;
  std::size_t depth = 0;
  std::size_t columns = 0;
  bool left_is_transposed = false;
  bool right_is_transposed = false;
  bool accumulates = false;
  bool has_bias = false;
  precision factors = precision::float32;
  std::size_t threads = 1;

  auto operator<=>(const product_form&) const = default;
};

/// One thread's primitives, and the memory that they work in.
class product_cache {
 public:
  void multiply(const matrix& left, const matrix& right, std::span<float> out,
                const product_options& options) {
    one_dnn::operation& product =
        operation_for({options.count, left.rows, left.columns, right.columns, left.is_transposed,
                       right.is_transposed, options.mode == product_mode::accumulate,
                       !options.bias.empty(), options.factors, kernel_threads()});
    const auto elements_of = [&](const matrix& factor, buffer<troupe::bfloat16>& room) {
      return options.factors == precision::float32
                 ? static_cast<const void*>(factor.elements)
                 : narrowed({factor.elements, options.count * factor.rows * factor.columns}, room);
    };
    product.bind(DNNL_ARG_SRC, elements_of(left, narrow_left_));
    product.bind(DNNL_ARG_WEIGHTS, elements_of(right, narrow_right_));
    if (!options.bias.empty())
      product.bind(DNNL_ARG_BIAS, options.bias.data());
    product.bind(DNNL_ARG_DST, out.data());
    product.run(stream_, scratchpad_);
  }

 private:
  /// A job has few, but a program may score batches of any size.
  static constexpr std::size_t most_forms = 512;

  one_dnn::operation& operation_for(const product_form& form) {
    if (const auto found = operations_.find(form); found != operations_.end())
      return found->second;
    if (operations_.size() == most_forms)
      operations_.clear();
    return operations_.emplace(form, describe(form)).first->second;
  }

  dnnl::matmul::primitive_desc describe(const product_form& form) const {
    using one_dnn::layout;
    using one_dnn::tensor;
    const auto order = [](bool is_transposed) { return is_transposed ? layout::acb : layout::abc; };
    dnnl::primitive_attr attributes = one_dnn::own_scratchpad();
    if (form.accumulates) {
      dnnl::post_ops afterwards;
      afterwards.append_sum();
      attributes.set_post_ops(afterwards);
    }
    return {
        {tensor(form.factors, order(form.left_is_transposed), form.count, form.rows, form.depth),
         tensor(form.factors, order(form.right_is_transposed), form.count, form.depth,
                form.columns),
         form.has_bias ? tensor(precision::float32, layout::abc, 1, 1, form.columns)
                       : dnnl::memory::desc(),
         tensor(precision::float32, layout::abc, form.count, form.rows, form.columns)},
        attributes,
        engine_};
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<product_form, one_dnn::operation> operations_;
  buffer<std::byte> scratchpad_;
  buffer<troupe::bfloat16> narrow_left_;
  buffer<troupe::bfloat16> narrow_right_;
};

void multiply_by_matmul(const matrix& left, const matrix& right, std::span<float> out,
                        const product_options& options) {
  try {
    static thread_local product_cache cache;
    cache.multiply(left, right, out, options);
  } catch (const dnnl::error& refusal) {
    one_dnn::throw_if_out_of_memory(refusal);
    throw failure("oneDNN cannot multiply [{}, {}] by [{}, {}]: {}", left.rows, left.columns,
                  right.rows, right.columns, refusal.what());
  }
}

/// Whether its rows' elements are neighbours in memory, as a vector's are either way.
bool has_whole_rows(const matrix& factor) {
  return !factor.is_transposed || factor.rows == 1 || factor.columns == 1;
}

/// `elements` must outlive the view.
matrix_view view_of(const matrix& factor, const std::span<const float>& elements) {
  return has_whole_rows(factor) ? matrix_view({&elements, 1}, factor.columns)
                                : matrix_view({&elements, 1}, factor.rows).transposed();
}

/// The product of this number, among those that lie one after another.
void multiply_one(const matrix& left, const matrix& right, std::size_t number,
                  const product_target& target) {
  const auto elements_of = [number](const matrix& factor) {
    const std::size_t size = factor.rows * factor.columns;
    return std::span(factor.elements + number * size, size);
  };
  const std::span<const float> of_left = elements_of(left);
  const std::span<const float> of_right = elements_of(right);
  if (right.columns < thinnest_for_tiles && has_whole_rows(left) &&
      has_whole_rows(right.transposed()))
    dot_products(of_left, of_right, left.columns, target);
  else
    multiply(tiled_product{view_of(left, of_left), view_of(right, of_right), target});
}

}  // namespace

void multiply(const matrix& left, const matrix& right, std::span<float> out,
              const product_options& options) {
  if ((options.factors != precision::float32 || chosen_vector_unit() == vector_unit::other) &&
      std::min({left.rows, left.columns, right.columns}) >= thinnest_for_matmul) {
    multiply_by_matmul(left, right, out, options);
    return;
  }
  const std::size_t size = left.rows * right.columns;
  const bool accumulates = options.mode == product_mode::accumulate;
  if (accumulates && !options.bias.empty())
    add_to_rows(options.bias, out.first(options.count * size));
  for (std::size_t number = 0; number < options.count; ++number) {
    const product_target target = starting_at(options.bias, &out[number * size], right.columns);
    multiply_one(left, right, number, accumulates ? target.continued() : target);
  }
}

}  // namespace troupe::internal
