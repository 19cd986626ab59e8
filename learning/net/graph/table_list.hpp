#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "learning/net/graph/graph.hpp"
#include "learning/net/graph/table_choices.hpp"

namespace troupe::internal {

/// Collects a graph's tables as its layers are made.
class table_list {
 public:
  /// Takes the keys that concern its table from a layer's `options`. Only one of a table's readers
  /// may say how it is trained.
  void read_options(const table_choice& choice, const layer_table& declared, section& options);

  /// The table's number. A new one gets the next. `options` are those of the layer that asks.
  std::size_t place_of(const std::string& name, const std::string& stem, std::size_t dim,
                       const section& options);

  std::size_t size() const { return tables_.size(); }

  /// `model` has all its layers.
  std::vector<table_spec> finish(const graph& model);

 private:
  struct reader_options {
    std::string stem;
    float initial_deviation = 0;
    section options;
  };

  std::vector<table_spec> tables_;
  /// By stem.
  std::map<std::string, reader_options> trainers_;
  /// The other readers that give an `init_std`.
  std::vector<reader_options> others_;
};

}  // namespace troupe::internal
