// Matrix products, by oneDNN. Its matmul primitive reads most factors where they lie, which beats
// its sgemm at a Worker's sizes. But it is compiled for each shape, and is slow on thin ones.

#include <dnnl_debug.h>

#include <algorithm>
#include <map>

#include "config/error.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/primitive.hpp"
#include "learning/kernels/rounding.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t thinnest_for_matmul = 8;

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

void multiply_by_sgemm(const matrix& left, const matrix& right, std::span<float> out,
                       const product_options& options) {
  const auto transpose_flag = [](const matrix& factor) { return factor.is_transposed ? 'T' : 'N'; };
  const auto stride = [](const matrix& factor) {
    return static_cast<dnnl_dim_t>(factor.is_transposed ? factor.rows : factor.columns);
  };
  const auto rows = static_cast<dnnl_dim_t>(left.rows);
  const auto columns = static_cast<dnnl_dim_t>(right.columns);
  const auto depth = static_cast<dnnl_dim_t>(left.columns);
  for (dnnl_dim_t index = 0; index < static_cast<dnnl_dim_t>(options.count); ++index) {
    const dnnl_status_t status =
        dnnl_sgemm(transpose_flag(left), transpose_flag(right), rows, columns, depth, 1,
                   left.elements + index * rows * depth, stride(left),
                   right.elements + index * depth * columns, stride(right),
                   options.mode == product_mode::accumulate ? 1 : 0,
                   out.data() + index * rows * columns, columns);
    dnnl::error::wrap_c_api(status, dnnl_status2str(status));
  }
  if (!options.bias.empty())
    add_to_rows(options.bias, out.first(options.count * left.rows * right.columns));
}

}  // namespace

void multiply(const matrix& left, const matrix& right, std::span<float> out,
              const product_options& options) {
  try {
    if (std::min({left.rows, left.columns, right.columns}) < thinnest_for_matmul) {
      multiply_by_sgemm(left, right, out, options);
    } else {
      static thread_local product_cache cache;
      cache.multiply(left, right, out, options);
    }
  } catch (const dnnl::error& refusal) {
    one_dnn::throw_if_out_of_memory(refusal);
    throw failure("oneDNN cannot multiply [{}, {}] by [{}, {}]: {}", left.rows, left.columns,
                  right.rows, right.columns, refusal.what());
  }
}

}  // namespace troupe::internal
