#include "learning/init/reading_keys.hpp"

#include "learning/data/text/text_decoder.hpp"

namespace troupe::internal {

reading_keys::reading_keys(section data)
    : all(data), format(data.text("format", "")), comment(data.text("comment", "")) {
  for (const char* const key : {"train", "label", "features", "numeric", "categorical"}) {
    if (data.has(key))
      throw data.refuse(key, "init writes this key itself; change it in the job afterwards");
  }
  if (data.has(encoding_option))
    encoding = read_encoding(data);
  dialect.read(data);
  notation.read(data);
  cells.read(data);
  if (data.has("weight"))
    weight = column::from_job(data, "weight", column_role::weight);
}

}  // namespace troupe::internal
