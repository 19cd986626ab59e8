# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(hello_ranks LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(hello_ranks hello_ranks.cpp)
target_link_libraries(hello_ranks PRIVATE troupe::troupe)
