# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(kmeans LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(kmeans kmeans.cpp)
target_link_libraries(kmeans PRIVATE troupe::troupe)
