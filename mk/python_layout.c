/* Compiled against one CPython's headers, this holds its row of
 * daemon/collector/runtimes/python/python_layouts.c. It is never run: python_layouts.sh reads the
 * numbers from its assembly, so it works for another architecture too. */
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

/* Braces mean something to the compiler here, so < and > stand for them. */
#define PRINT(text, a, b) __asm__ volatile("\n.ascii \"row " text "\"" : : "i"(a), "i"(b))
/* @debug_at is where the interpreter states the value itself, in _Py_DebugOffsets. */
#define ROW(name, value, debug_at) PRINT("< PYTHON_" #name ", %c0, %c1 >,", value, debug_at)
#define FIELD(name, type, member) ROW(name, offsetof(type, member), 0)

#if PY_MINOR_VERSION >= 13
#define STATED(name, type, member, debug)                                                          \
	ROW(name, offsetof(type, member), offsetof(_Py_DebugOffsets, debug))
#else
#define STATED(name, type, member, debug) FIELD(name, type, member)
#endif

#ifdef Py_GIL_DISABLED
#define IS_FREE_THREADED 1
#else
#define IS_FREE_THREADED 0
#endif

static inline __attribute__((always_inline)) void threads(void)
{
	STATED(RUNTIME_INTERPRETERS, _PyRuntimeState, interpreters.head,
	       runtime_state.interpreters_head);
	STATED(INTERPRETER_NEXT, PyInterpreterState, next, interpreter_state.next);
#if PY_MINOR_VERSION >= 11
	STATED(INTERPRETER_THREADS, PyInterpreterState, threads.head,
	       interpreter_state.threads_head);
#else
	FIELD(INTERPRETER_THREADS, PyInterpreterState, tstate_head);
#endif
#if PY_MINOR_VERSION >= 12
	STATED(INTERPRETER_GIL, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#else
	FIELD(RUNTIME_GIL, _PyRuntimeState, ceval.gil);
#endif
	STATED(THREAD_NEXT, PyThreadState, next, thread_state.next);
	STATED(THREAD_INTERPRETER, PyThreadState, interp, thread_state.interp);
	STATED(THREAD_ID, PyThreadState, thread_id, thread_state.thread_id);
#if PY_MINOR_VERSION >= 13
	STATED(THREAD_FRAME, PyThreadState, current_frame, thread_state.current_frame);
#elif PY_MINOR_VERSION >= 11
	FIELD(THREAD_FRAME, PyThreadState, cframe);
	FIELD(CFRAME_FRAME, _PyCFrame, current_frame);
#else
	FIELD(THREAD_FRAME, PyThreadState, frame);
#endif
}

static inline __attribute__((always_inline)) void frames(void)
{
#if PY_MINOR_VERSION >= 13
	STATED(FRAME_PREVIOUS, _PyInterpreterFrame, previous, interpreter_frame.previous);
	STATED(FRAME_CODE, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
	STATED(FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#elif PY_MINOR_VERSION >= 11
	FIELD(FRAME_PREVIOUS, _PyInterpreterFrame, previous);
	FIELD(FRAME_CODE, _PyInterpreterFrame, f_code);
	FIELD(FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
#else
	FIELD(FRAME_PREVIOUS, PyFrameObject, f_back);
	FIELD(FRAME_CODE, PyFrameObject, f_code);
	FIELD(FRAME_INSTRUCTION, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 12
	STATED(FRAME_OWNER, _PyInterpreterFrame, owner, interpreter_frame.owner);
	ROW(ENTRY_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1, 0);
#elif PY_MINOR_VERSION == 11
	FIELD(FRAME_IS_ENTRY, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 14 && IS_FREE_THREADED
	STATED(FRAME_COPY, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
	STATED(CODE_COPIES, PyCodeObject, co_tlbc, code_object.co_tlbc);
	FIELD(COPIES_ENTRIES, _PyCodeArray, entries);
#endif
}

static inline __attribute__((always_inline)) void code(void)
{
#if PY_MINOR_VERSION >= 11
	STATED(CODE_NAME, PyCodeObject, co_qualname, code_object.qualname);
	STATED(CODE_INSTRUCTIONS, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
	STATED(CODE_SIZE, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#else
	FIELD(CODE_NAME, PyCodeObject, co_name);
	ROW(CODE_SIZE, sizeof(PyCodeObject), 0);
#endif
	STATED(CODE_FILE, PyCodeObject, co_filename, code_object.filename);
	STATED(CODE_FIRST_LINE, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if PY_MINOR_VERSION >= 10
	STATED(CODE_LINES, PyCodeObject, co_linetable, code_object.linetable);
#else
	FIELD(CODE_LINES, PyCodeObject, co_lnotab);
#endif
}

static inline __attribute__((always_inline)) void objects(void)
{
	union {
		PyASCIIObject string;
		unsigned words[sizeof(PyASCIIObject) / sizeof(unsigned)];
	} probe = { .words = { 0 } };

	_Static_assert(offsetof(PyASCIIObject, length) == offsetof(PyVarObject, ob_size), "");
	probe.string.state.kind = 1;
	FIELD(OBJECT_TYPE, PyObject, ob_type);
	FIELD(OBJECT_LENGTH, PyVarObject, ob_size);
	FIELD(TYPE_SIZE, PyTypeObject, tp_basicsize);
	FIELD(BYTES_DATA, PyBytesObject, ob_sval);
	FIELD(STRING_STATE, PyASCIIObject, state);
	ROW(STRING_KIND_BIT,
	    __builtin_ctz(probe.words[offsetof(PyASCIIObject, state) / sizeof(unsigned)]), 0);
	ROW(ASCII_DATA, sizeof(PyASCIIObject), 0);
	ROW(COMPACT_DATA, sizeof(PyCompactUnicodeObject), 0);
}

void layout(void)
{
	PRINT("< %c0, %c1, <", PY_MINOR_VERSION, IS_FREE_THREADED);
	threads();
	frames();
	code();
	objects();
	PRINT("> >,", 0, 0);
}
