/* From the names in symbol tables to those that people read. */
#pragma once

/* Returns a function's name as its author knows it: C++ and Rust demangled, and without the suffix
 * of a part or copy that the compiler made, such as ".cold". The caller frees it. */
char *demangle(const char *symbol);
/* The same without the types of its parameters and its result. */
char *demangle_briefly(const char *symbol);
