#pragma once

// All of Troupe's public interface.

#include <troupe/error.hpp>
#include <troupe/model.hpp>
