#include "worker/sites/hazard_names.h"

#include <fnmatch.h>

#include "base/alloc.h"

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum {
	NAME_OF_SYMBOL = NAME_IMPORTED | NAME_IN_PROGRAM | NAME_IN_LIBRARY,
	NAME_OF_LIBRARY = NAME_NEEDED | NAME_SONAME,
};

/* The first match counts. */
static const struct {
	enum site_hazard hazard;
	unsigned uses;
	const char *const *globs;
} FILE_RULES[] = {
	{ HAZARD_LOADER, NAME_SONAME, GLOBS("ld-linux*", "ld-musl*") },
	{ HAZARD_RUNTIME, NAME_OF_LIBRARY,
	  GLOBS("libjvm.so", "libjli.so", "libnode.so*", "libv8*", "libcoreclr.so", "libmono*",
		"libluajit*", "libjulia*") },
	{ HAZARD_RUNTIME, NAME_OF_SYMBOL,
	  GLOBS("JNI_CreateJavaVM", "graal_create_isolate", "_ZN2v87Isolate*", "coreclr_initialize",
		"RhpNewFast", "mono_jit_init*", "luaJIT_*", "caml_start_program", "hs_init*",
		"call_into_lisp", "erl_start", "Dart_Initialize") },
	{ HAZARD_EXCEPTIONS, NAME_OF_LIBRARY,
	  GLOBS("libstdc++*", "libc++*", "libstd-*", "libobjc*", "libgnat*", "libgphobos*") },
	/* C has these too: cleanup handlers, and libm's functions on vectors. */
	{ HAZARD_NONE, NAME_OF_SYMBOL, GLOBS("__gcc_personality_v0*", "_ZGV[b-ens][MN]*") },
	{ HAZARD_EXCEPTIONS, NAME_OF_SYMBOL,
	  GLOBS("_Z[A-Z0-9dn]*", "_RN[a-zA-Z]C*", "__cxa_throw", "__cxa_rethrow",
		"__cxa_begin_catch", "__*_personality_v*", "rust_eh_personality", "rust_panic",
		"_d_throw*") },
	/* A static program of plain C defines it, to cancel threads. */
	{ HAZARD_EXCEPTIONS, NAME_IMPORTED, GLOBS("_Unwind_RaiseException") },
	{ HAZARD_SWITCHES_STACKS, NAME_IMPORTED | NAME_IN_PROGRAM,
	  GLOBS("makecontext", "swapcontext") },
	{ HAZARD_SWITCHES_STACKS, NAME_OF_SYMBOL,
	  GLOBS("jump_fcontext", "libucontext_swapcontext", "coroutine_transfer", "rb_fiber_resume",
		"co_switch", "coro_transfer", "acosw", "_mco_switch", "slp_switch",
		"_st_md_cxt_restore", "__morestack") },
};

static const char *const *const NEED_RETURN_ADDRESS = GLOBS(
	"setjmp", "sigsetjmp", "longjmp", "siglongjmp", "longjmp_chk", "libc_siglongjmp", "vfork",
	"clone", "clone3", "getcontext", "setcontext", "swapcontext", "start_context", "restore",
	"restore_rt", "sigreturn", "dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr",
	"libc_dlopen_mode", "dl_runtime_*", "dl_tlsdesc_*", "dl_mcount*", "mcount", "fentry__",
	"backtrace", "Unwind_*", "uw_init_context*", "unw_*", "x86_*_thunk*", "llvm_retpoline_*");

static const char *const *const CALL_BACK =
	GLOBS("qsort*", "bsearch", "lfind", "lsearch", "tsearch", "tfind", "tdelete", "twalk*",
	      "tdestroy", "ftw*", "nftw*", "fts*", "scandir*", "glob", "glob64", "pthread_once",
	      "call_once", "pthread_exit", "thrd_exit", "pthread_cancel", "pthread_testcancel",
	      "pthread_unwind*", "dlopen", "dlmopen", "dlclose", "dl_iterate_phdr", "backtrace",
	      "argp_*", "obstack_*", "error", "error_at_line", "fopencookie", "makecontext",
	      "libc_start_main", "cxa_finalize", "dl_catch_*", "xdr*", "svc*", "clnt*");

static const char *const *const PLAIN = GLOBS(
	/* Memory */
	"malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign",
	"mmap", "munmap", "mremap", "mprotect", "madvise", "msync", "tls_get_addr",
	"errno_location",
	/* Strings */
	"memchr", "memrchr", "rawmemchr", "memcmp", "memcmpeq", "memcpy", "mempcpy", "memmove",
	"memset", "stpcpy", "stpncpy", "strcasecmp", "strncasecmp", "strcat", "strncat", "strchr",
	"strchrnul", "strrchr", "strcmp", "strncmp", "strcpy", "strncpy", "strcspn", "strspn",
	"strpbrk", "strstr", "strlen", "strnlen", "snprintf", "vsnprintf", "sprintf",
	/* System calls that wait, which glibc wraps in its code for cancellation */
	"read", "write", "readv", "writev", "pread", "pwrite", "preadv", "pwritev", "open",
	"openat", "close", "fcntl", "fsync", "fdatasync", "sync_file_range", "fallocate", "accept",
	"accept4", "connect", "recv", "recvfrom", "recvmsg", "recvmmsg", "send", "sendto",
	"sendmsg", "sendmmsg", "poll", "ppoll", "select", "pselect", "epoll_wait", "epoll_pwait",
	"wait4", "waitid", "waitpid", "getrandom", "nanosleep", "clock_nanosleep", "usleep",
	"sleep",
	/* Clocks, which are in the vDSO */
	"clock_gettime", "gettimeofday", "time",
	/* Locks */
	"pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_unlock", "pthread_cond_wait",
	"pthread_cond_timedwait", "pthread_cond_clockwait", "pthread_cond_signal",
	"pthread_cond_broadcast", "pthread_join", "sem_wait", "sem_timedwait", "sem_post",
	/* The end of the process */
	"abort", "assert_fail", "stack_chk_fail", "chk_fail", "fortify_fail", "libc_fatal");

/* Files have millions of symbols, and no glob here starts with a wildcard. */
static bool matches_any(const char *const *globs, const char *name)
{
	for (; *globs; globs++)
		if (**globs == *name && fnmatch(*globs, name, 0) == 0)
			return true;
	return false;
}

enum site_hazard hazard_of_name(const char *name, enum name_use use)
{
	for (size_t i = 0; i < COUNT_OF(FILE_RULES); i++)
		if (FILE_RULES[i].uses & use && matches_any(FILE_RULES[i].globs, name))
			return FILE_RULES[i].hazard;
	return HAZARD_NONE;
}

static const char *without_underscores(const char *name)
{
	return name + strspn(name, "_");
}

bool name_needs_return_address(const char *name)
{
	return matches_any(NEED_RETURN_ADDRESS, without_underscores(name));
}

bool name_calls_back(const char *name)
{
	return matches_any(CALL_BACK, without_underscores(name));
}

bool name_is_plain(const char *name)
{
	return matches_any(PLAIN, without_underscores(name));
}
