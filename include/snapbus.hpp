// snapbus for C++17: typed keys and slots, over snapbus.h, whose rules and errors all hold.
// It needs no exceptions. See docs/cpp.md.
// SPDX-License-Identifier: MIT
#pragma once

#include "snapbus/reader.hpp"
#include "snapbus/writer.hpp"
