/* The step of a walk up a thread's Python frames. This one source compiles for BPF and for user
 * space. It takes nothing that it reads on trust.
 *
 * The including file first defines
 *
 *   struct python_walker                      with the member `walk`
 *   int python_read(walker, to, size, from)   0, or non-zero if it cannot be read
 *   python_add_frame(walker, frame)
 *   python_announce(walker)                   sends walk.site with walk.lines, if it is new
 *   PYTHON_FUNCTION                           the linkage of the functions that BPF checks once
 *
 * BPF allows calls eight deep, which is why the others are inline. */
#pragma once

#include "runtimes/python/python_walk.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))
#define PYTHON_AT(field) (walker->walk.process.layout.at[PYTHON_##field])
#define PYTHON_HAS(field) (PYTHON_AT(field) != PYTHON_ABSENT)
/* A field of the struct that was fetched last, in the low bits. */
#define PYTHON_GET(field) python_pick(walker->walk.object, PYTHON_AT(field))

enum {
	PYTHON_PAGE_BYTES = 4096,
	PYTHON_USUAL_TEXT_BYTES = 192,
	PYTHON_POINTER_TAGS = 3,
};

/* The check is the verifier's proof, so the compiler must keep it. */
PYTHON_INLINE __u64 python_at_most(__u64 value, __u64 limit)
{
	value = opaque(value);
	if (value > limit)
		value = limit;
	return opaque(value);
}

PYTHON_INLINE __u64 python_pick(const __u64 *object, __u64 offset)
{
	return object[offset % PYTHON_OBJECT_BYTES / 8] >> offset % 8 * 8;
}

/* Returns 0 for what cannot be read. */
PYTHON_INLINE __u64 python_word(struct python_walker *walker, __u64 address)
{
	__u64 word = 0;

	return python_read(walker, &word, sizeof(word), address) ? 0 : word;
}

PYTHON_INLINE int python_fetch(struct python_walker *walker, __u64 address, __u64 size)
{
	return python_read(walker, walker->walk.object, python_at_most(size, PYTHON_OBJECT_BYTES),
			   address);
}

PYTHON_INLINE void python_add(struct python_walker *walker, __u64 frame)
{
	python_add_frame(walker, frame);
	walker->walk.frame_count++;
}

/* Hashes as much of the data as the text holds. Its address stands in for any rest, and forked
 * workers share that too. */
PYTHON_FUNCTION int python_hash_text(struct python_text *text)
{
	if (!text)
		return 0;

	__u64 end = python_at_most((__u64)text->data_at + text->size_bytes, PYTHON_TEXT_BYTES);
	__u64 hash = hash_mix(text->width, text->size_bytes), at = text->data_at;

	if (at + text->size_bytes > PYTHON_TEXT_BYTES)
		hash = hash_mix(hash, text->address);
	for (__u64 i = 0; i < PYTHON_TEXT_BYTES / 8 && at + 8 <= end; i++, at += 8)
		hash = hash_mix(hash, text->object[at % PYTHON_TEXT_BYTES / 8]);
	text->hash = hash_mix(hash, text->object[at % PYTHON_TEXT_BYTES / 8] &
					    ((1ULL << end % 8 * 8) - 1));
	return 0;
}

/* Reads the string, or the bytes, at @address. One that this walk has just read cannot have
 * changed: the thread's frames keep it alive. */
PYTHON_FUNCTION int python_read_text(struct python_walker *walker, struct python_text *text,
				     __u64 address, int is_string)
{
	if (!walker || !text || (address && text->address == address))
		return 0;

	/* A guess at its size must not reach into a page that may be absent. */
	__u64 data_at = is_string ? PYTHON_AT(ASCII_DATA) : PYTHON_AT(BYTES_DATA), width = 1;
	__u64 size = PYTHON_PAGE_BYTES - address % PYTHON_PAGE_BYTES;

	size = python_at_most(size < data_at ? data_at : size, PYTHON_USUAL_TEXT_BYTES);
	text->address = address;
	text->hash = text->size_bytes = text->width = 0;
	if (python_read(walker, text->object, size, address))
		return 0;

	__u64 length = python_pick(text->object, PYTHON_AT(OBJECT_LENGTH));

	if (is_string) {
		__u64 state = python_pick(text->object, PYTHON_AT(STRING_STATE)) >>
			      PYTHON_AT(STRING_KIND_BIT) % 32;

		width = state & 8 ? state & 7 : 0;
		data_at = state & 16 ? data_at : PYTHON_AT(COMPACT_DATA);
	}

	__u64 end = python_at_most(data_at + length * width, PYTHON_TEXT_BYTES);

	if (length >> 28 || (end > size && python_read(walker, text->object, end, address)))
		return 0;
	text->size_bytes = length * width;
	text->data_at = data_at;
	text->width = width;
	return python_hash_text(text);
}

/* Goes by the size of its objects. Its name is in a page that a forked child has yet to touch. */
PYTHON_INLINE int python_is_code_type(struct python_walker *walker, __u64 type)
{
	if (type && type == walker->walk.code_type)
		return 1;
	walker->walk.code_type = type;
	return python_word(walker, type + PYTHON_AT(TYPE_SIZE)) == PYTHON_AT(CODE_SIZE);
}

/* Makes @code the walk's code object. Returns non-zero if it is none. */
PYTHON_INLINE int python_read_code(struct python_walker *walker, __u64 code)
{
	if (python_fetch(walker, code, PYTHON_AT(CODE_BYTES)) ||
	    !python_is_code_type(walker, PYTHON_GET(OBJECT_TYPE)))
		return -1;

	struct python_walk *walk = &walker->walk;
	struct python_site_record *site = &walk->site;

	walk->code = code;
	walk->instructions = code + PYTHON_AT(CODE_INSTRUCTIONS);
	walk->copies = PYTHON_GET(CODE_COPIES);
	site->first_line = (__s32)PYTHON_GET(CODE_FIRST_LINE);
	site->minor_version = PYTHON_AT(MINOR_VERSION);
	python_read_text(walker, &site->name, PYTHON_GET(CODE_NAME), 1);
	python_read_text(walker, &site->file, PYTHON_GET(CODE_FILE), 1);
	python_read_text(walker, &walk->lines, PYTHON_GET(CODE_LINES), 0);

	__u64 hash = hash_mix((__u64)site->minor_version << 32, (__u32)site->first_line);

	hash = hash_mix(hash_mix(hash_mix(hash, site->name.hash), site->file.hash),
			walk->lines.hash);
	site->lines_bytes = walk->lines.width ? walk->lines.size_bytes : ~0U;
	walk->code_hash = hash;
	return 0;
}

/* Adds the frame that runs @instruction, as its version counts them, of the walk's code. */
PYTHON_FUNCTION int python_add_site(struct python_walker *walker, __u64 instruction, __u32 copy)
{
	if (!walker)
		return 0;

	struct python_walk *walk = &walker->walk;
	struct python_site_record *site = &walk->site;

	/* The interpreter's shim around __init__ has no source, and is in no traceback. */
	if (!site->first_line && site->name.address == site->file.address)
		return 0;
	if (PYTHON_HAS(FRAME_COPY) && copy)
		instruction -=
			python_word(walker, walk->copies + PYTHON_AT(COPIES_ENTRIES) + copy * 8ULL);
	else if (PYTHON_HAS(CODE_INSTRUCTIONS))
		instruction -= walk->instructions;
	else if (PYTHON_AT(MINOR_VERSION) == 10)
		instruction *= 2;
	site->instruction = (__s32)instruction;
	site->frame =
		frame_of_runtime(RUNTIME_python, hash_mix(walk->code_hash, (__u32)instruction));
	python_announce(walker);
	python_add(walker, site->frame);
	return 0;
}

/* Like the other phases, returns whether the walk has ended. */
PYTHON_FUNCTION int python_at_frame(struct python_walker *walker)
{
	if (!walker)
		return 1;

	struct python_walk *walk = &walker->walk;

	if (walk->frame_count + 3 > PYTHON_MAX_FRAMES ||
	    python_fetch(walker, walk->address, PYTHON_AT(FRAME_BYTES))) {
		python_add(walker, PYTHON_CUT);
		return 1;
	}

	__u64 code = PYTHON_GET(FRAME_CODE) & ~(__u64)PYTHON_POINTER_TAGS;
	__u64 instruction = PYTHON_GET(FRAME_INSTRUCTION), copy = PYTHON_GET(FRAME_COPY);
	int is_entry = PYTHON_HAS(FRAME_IS_ENTRY) && (__u8)PYTHON_GET(FRAME_IS_ENTRY);

	walk->address = PYTHON_GET(FRAME_PREVIOUS);
	/* The thread may have entered this interpreter from an older one. */
	if (!walk->address)
		walk->phase = PYTHON_AT_INTERPRETER;
	if (PYTHON_HAS(FRAME_OWNER) && (__u8)PYTHON_GET(FRAME_OWNER) >= PYTHON_AT(ENTRY_OWNER)) {
		python_add(walker, PYTHON_ENTRY);
		return 0;
	}
	if ((!code || code != walk->code) && python_read_code(walker, code)) {
		python_add(walker, PYTHON_CUT);
		return 1;
	}
	python_add_site(walker, instruction, copy);
	if (is_entry)
		python_add(walker, PYTHON_ENTRY);
	return 0;
}

/* A wait for the GIL is told by its futex, since a stripped interpreter has no name for it. */
PYTHON_FUNCTION int python_check_gil(struct python_walker *walker, __u64 interpreter)
{
	if (!walker || !walker->walk.futex || walker->walk.frame_count)
		return 0;

	__u64 gil = PYTHON_HAS(INTERPRETER_GIL)
			    ? python_word(walker, interpreter + PYTHON_AT(INTERPRETER_GIL))
			    : walker->walk.process.runtime + PYTHON_AT(RUNTIME_GIL);

	if (gil && walker->walk.futex - gil < PYTHON_GIL_BYTES)
		python_add(walker, PYTHON_AT_GIL);
	return 0;
}

/* A state's ID is pthread_self(), which every C library keeps at or just below the thread pointer.
 * A thread can have several states, and one without a frame may still bear its creator's ID. */
PYTHON_FUNCTION int python_at_thread(struct python_walker *walker)
{
	if (!walker)
		return 1;

	struct python_walk *walk = &walker->walk;
	__u64 thread = walk->address;
	int is_read = thread && !python_fetch(walker, thread, PYTHON_AT(THREAD_BYTES));

	if (is_read && PYTHON_GET(THREAD_INTERPRETER) == walk->interpreter &&
	    walk->thread_pointer &&
	    walk->thread_pointer - PYTHON_GET(THREAD_ID) < PYTHON_PAGE_BYTES) {
		walk->address = PYTHON_GET(THREAD_FRAME);
		if (PYTHON_HAS(CFRAME_FRAME))
			walk->address =
				python_word(walker, walk->address + PYTHON_AT(CFRAME_FRAME));
		if (walk->address) {
			walk->thread = walk->thread ?: thread;
			walk->phase = PYTHON_AT_FRAME;
			return 0;
		}
	}
	if (walk->phase == PYTHON_AT_HINT)
		walk->address =
			python_word(walker, walk->interpreter + PYTHON_AT(INTERPRETER_THREADS));
	else
		walk->address = is_read ? PYTHON_GET(THREAD_NEXT) : 0;
	walk->phase = walk->address ? PYTHON_AT_THREAD : PYTHON_AT_INTERPRETER;
	return 0;
}

/* They are listed from the newest to the main one. */
PYTHON_FUNCTION int python_at_interpreter(struct python_walker *walker)
{
	if (!walker)
		return 1;

	struct python_walk *walk = &walker->walk;
	__u64 link = walk->phase == PYTHON_AT_RUNTIME
			     ? walk->process.runtime + PYTHON_AT(RUNTIME_INTERPRETERS)
			     : walk->interpreter + PYTHON_AT(INTERPRETER_NEXT);

	walk->interpreter = python_word(walker, link);
	if (!walk->interpreter)
		return 1;
	python_check_gil(walker, walk->interpreter);
	walk->address = walk->hint;
	walk->phase = PYTHON_AT_HINT;
	return 0;
}

/* Takes the walk one struct further. Returns whether it has ended. */
PYTHON_INLINE int python_step(struct python_walker *walker)
{
	if (walker->walk.phase == PYTHON_AT_FRAME)
		return python_at_frame(walker);
	if (walker->walk.phase == PYTHON_AT_THREAD || walker->walk.phase == PYTHON_AT_HINT)
		return python_at_thread(walker);
	return python_at_interpreter(walker);
}
