# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(own_parts LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(own_parts own_parts.cpp)
target_link_libraries(own_parts PRIVATE troupe::troupe)
