/* Keeps the compiler from rewriting code into a form that the verifier cannot follow. */
#pragma once

/* The same value, of which the compiler knows nothing. So it keeps a check that it could prove
 * needless, and cannot merge a loop's constant bound with its other one. */
#ifdef __bpf__
#define opaque(value)                                                                              \
	({                                                                                         \
		__u64 opaque_ = (value);                                                           \
		__asm__ volatile("" : "+r"(opaque_));                                              \
		opaque_;                                                                           \
	})
#else
#define opaque(value) (value)
#endif
