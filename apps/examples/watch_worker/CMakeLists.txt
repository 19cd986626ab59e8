# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(watch_worker LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(watch_worker watch_worker.cpp)
target_link_libraries(watch_worker PRIVATE troupe::actors)
