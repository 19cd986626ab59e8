# A project of its own, which builds against an installed Troupe.
cmake_minimum_required(VERSION 3.22)
project(own_actors LANGUAGES CXX)

find_package(troupe REQUIRED)

add_executable(own_actors own_actors.cpp)
target_link_libraries(own_actors PRIVATE troupe::actors)
