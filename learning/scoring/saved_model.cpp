#include "learning/scoring/saved_model.hpp"

#include <set>
#include <utility>

#include "config/names.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/storage/model_file.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

error damaged(const saved_model& saved, std::string_view cause) {
  return bad_input("{}: {}; the file is damaged or was edited, so take a new copy from its run",
                   saved.path.string(), cause);
}

const std::string& metadata_of(const saved_model& saved, const std::string& key) {
  const auto found = saved.file.metadata().find(key);
  if (found == saved.file.metadata().end()) {
    throw bad_input("{}: is not a Troupe model, since its metadata has no {}; name the {} of a run",
                    saved.path.string(), key, run_files::model);
  }
  return found->second;
}

void read_description(saved_model& saved) {
  const std::string& format = metadata_of(saved, "troupe.format");
  if (format != "1" && format != model_format) {
    throw bad_input("{}: has model format {}, but this Troupe reads up to {}; use a newer one",
                    saved.path.string(), excerpt(format), model_format);
  }
  if (format != "1" && !saved.file.metadata().contains(checksum_key))
    throw damaged(saved, "it has no checksum");
  const std::string& model = metadata_of(saved, "troupe.model");
  saved.preprocessing =
      read_preprocessing(saved.path.string(), metadata_of(saved, std::string(preprocessing_key)));
  saved.model =
      std::make_shared<graph>(read_graph(saved.path.string(), model, *saved.preprocessing));
}

const shape& shape_of(const saved_model& saved, const std::string& name) {
  const tensor_header* const tensor = saved.file.find(name);
  if (tensor == nullptr)
    throw damaged(saved, fmt::format("tensor {} is missing", name));
  return tensor->dimensions;
}

/// Comes before any allocation, so that metadata cannot ask for more memory than the file holds.
void check_tensors(const saved_model& saved) {
  std::set<std::string> needed;
  const auto need = [&](const std::string& name, const shape& dimensions) {
    if (const shape& found = shape_of(saved, name); found != dimensions) {
      throw damaged(saved, fmt::format("tensor {} has shape {}, but its layer needs {}", name,
                                       format_shape(found), format_shape(dimensions)));
    }
    needed.insert(name);
  };
  for (const parameter& tensor : saved.model->parameters)
    need(tensor.name, tensor.dimensions);
  for (const table_spec& table : saved.model->tables) {
    const std::string keys = table.name + ".keys";
    const auto rows = static_cast<std::int64_t>(element_count(shape_of(saved, keys)));
    need(keys, {rows});
    need(table.name + ".values", {rows, table.dim});
  }
  for (const tensor_header& tensor : saved.file.tensors()) {
    if (!needed.contains(tensor.name))
      throw damaged(saved, fmt::format("tensor {} belongs to no layer", excerpt(tensor.name)));
  }
}

void read_parameters(saved_model& saved) {
  for (const graph_layer& node : saved.model->layers) {
    std::vector<float>& values = saved.values.emplace_back();
    for (const parameter_use& use : node.uses) {
      const parameter& tensor = saved.model->parameters[use.parameter];
      const std::size_t count = element_count(tensor.dimensions);
      values.resize(values.size() + count);
      const std::span<float> added = std::span(values).last(count);
      saved.file.read(tensor.name, 0, added);
      if (!all_finite(added))
        throw damaged(saved,
                      fmt::format("tensor {} holds a value that is not finite", tensor.name));
      if (use.transposed) {
        const std::vector<float> owned(added.begin(), added.end());
        transpose_each(owned, tensor.dimensions[0], tensor.dimensions[1], added);
      }
    }
  }
}

void map_tables(saved_model& saved) {
  for (const table_spec& table : saved.model->tables) {
    saved.tables.emplace_back(saved.file.keys_in_place(table.name + ".keys"),
                              saved.file.floats_in_place(table.name + ".values"));
    if (!saved.tables.back().is_sorted())
      throw damaged(saved, fmt::format("tensor {}.keys is not ascending", table.name));
  }
}

std::vector<std::string> result_names(const loss_function& loss,
                                      const std::vector<std::string>& classes) {
  if (loss.item_id())
    return {"score"};
  const std::size_t width = loss.task().width;
  if (width == 1)
    return {classes.empty() ? "prediction" : "probability"};
  std::vector<std::string> names(width);
  for (std::size_t index = 0; index < width; ++index)
    names[index] =
        classes.empty() ? fmt::format("prediction_{}", index) : "probability_" + classes[index];
  return names;
}

void name_outputs(saved_model& saved) {
  const std::vector<task_label> labels = saved.preprocessing->task_labels();
  for (const model_head& head : saved.model->heads) {
    const auto count = static_cast<std::size_t>(head.loss->task().classes);
    saved_task task{labels.size() == 1 ? "" : head.name, labels.at(head.label).classes};
    if (task.classes.size() > count) {
      throw damaged(saved, fmt::format("it names {} classes, but its loss tells {} apart",
                                       task.classes.size(), count));
    }
    while (task.classes.size() < count)
      task.classes.push_back(std::to_string(task.classes.size()));
    const std::vector<std::string> names = result_names(*head.loss, task.classes);
    task.outputs = {saved.outputs.size(), names.size()};
    for (const std::string& name : names)
      saved.outputs.push_back(task.column(name));
    saved.tasks.push_back(std::move(task));
  }
  if (saved.tasks.size() == 1)
    saved.classes = saved.tasks.front().classes;
}

}  // namespace

std::string saved_task::column(std::string_view name) const {
  return label.empty() ? std::string(name) : fmt::format("{}.{}", label, name);
}

saved_model::saved_model(const std::filesystem::path& file_or_run)
    : opened_model(open_model(file_or_run)) {
  read_description(*this);
  check_tensors(*this);
  read_parameters(*this);
  map_tables(*this);
  name_outputs(*this);
}

}  // namespace troupe::internal
