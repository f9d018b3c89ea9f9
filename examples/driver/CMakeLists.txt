cmake_minimum_required(VERSION 3.16)
project(dense_driver LANGUAGES CXX)

add_executable(dense_driver main.cpp)
target_compile_features(dense_driver PRIVATE cxx_std_17)
