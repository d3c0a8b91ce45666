/* Where in a stack its owner's code ends, and the libraries and the kernel that it waits in begin.
 * This is a guess from names, and only decides which frames are shown first. */
#pragma once

#include "server/analysis/frames.h"

/* Depths in a stack. The kernel's and the library's are 0 if there is none below the site. */
struct call_site {
	size_t outermost; /* the first frame that is worth showing */
	size_t site;
	size_t library; /* what the site calls */
	size_t kernel;  /* the last frame before the scheduler's */
};

/* @stack is root first, and not empty. */
struct call_site call_site_find(const struct frame *const *stack, size_t depth);
