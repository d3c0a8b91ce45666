/* The walk of include/runtimes/python/python_step.h, built for user space. */
#pragma once

#include "collector/runtimes/reading.h"

reading_thread_fn python_read_thread;
