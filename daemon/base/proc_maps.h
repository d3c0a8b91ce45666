/* Reads /proc/PID/maps. That waits for as long as the process's address space is locked, so only
 * helper processes do it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct proc_mapping {
	uint64_t start, end, offset;
	uint64_t device, inode;
	bool is_executable;
	char *path; /* "" for anonymous memory; it holds until the next line is read */
};

struct proc_maps {
	FILE *file;
	char *line;
	size_t capacity;
};

#define auto_proc_maps __attribute__((cleanup(proc_maps_close))) struct proc_maps

/* Takes the descriptor of /proc/PID. Returns 0 or -errno. */
int proc_maps_open_at(struct proc_maps *maps, int process_fd);
int proc_maps_open(struct proc_maps *maps, int pid);
/* Returns 1 with the next mapping, 0 after the last, or -errno. */
int proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping);
void proc_maps_close(struct proc_maps *maps);

/* Returns whether @line, which it changes, is a mapping. */
bool proc_maps_parse(char *line, struct proc_mapping *mapping);
