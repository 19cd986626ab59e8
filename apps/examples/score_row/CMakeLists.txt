# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(score_row LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(score_row score_row.cpp)
target_link_libraries(score_row PRIVATE troupe::troupe)
