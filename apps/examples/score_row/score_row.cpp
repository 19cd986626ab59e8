// Scores one row with a model that was trained on CSV:
//
//   score_row runs/clicks price=3.5 city=Oslo

#include <iostream>
#include <troupe/troupe.hpp>

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  std::vector<troupe::model::cell> cells;
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view pair = arguments[index];
    if (const std::size_t equals = pair.find('='); equals != std::string_view::npos)
      cells.emplace_back(pair.substr(0, equals), pair.substr(equals + 1));
  }
  if (cells.size() + 1 != arguments.size()) {
    std::cerr << "usage: score_row MODEL COLUMN=TEXT...\n";
    return 2;
  }
  try {
    const auto model = troupe::model::load(arguments.front());
    const std::vector<float> results = model.predict({.cells = cells});
    for (std::size_t index = 0; index < results.size(); ++index)
      std::cout << model.outputs()[index] << ' ' << results[index] << '\n';
  } catch (const troupe::error& cause) {
    std::cerr << cause.what() << '\n';
    return static_cast<int>(cause.kind());
  }
}
