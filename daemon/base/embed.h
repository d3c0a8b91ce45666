/* A file of the source tree as a C string. The Makefile must list it as a prerequisite. */
#pragma once

#define EMBED_TEXT(name, path)                                                                     \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");    \
	extern const char name[] __attribute__((visibility("hidden")))
