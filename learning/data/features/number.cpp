#include <utility>

#include "learning/data/features/feature.hpp"
#include "learning/data/features/transform_types.hpp"

namespace troupe::internal {
namespace {

class number_feature final : public feature {
 public:
  number_feature(feature_origin origin, section& options) : feature(std::move(origin)) {
    read_column(options, true);
    if (!is_saved() && options.has(own_transform_option))
      transform_ = &read_transform(options, own_transform_option);
  }

  feature_kind kind() const override { return feature_kind::number; }
  const transform_type* transform() const override { return transform_; }
  std::string describe() const override { return {}; }

  void extract(extraction& rows) const override {
    rows.fill_number(first_column(rows), place().word);
  }

 private:
  const transform_type* transform_ = nullptr;
};

}  // namespace

feature_type number_feature_type() {
  return {.name = "number",
          .description = "One value of the source numeric.",
          .options = {feature_column_option, own_transform_option},
          .make = make_feature<number_feature>,
          .short_form = column_role::numeric};
}

}  // namespace troupe::internal
