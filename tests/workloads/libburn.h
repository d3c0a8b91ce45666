/* A shared library for call paths to pass through. */
#pragma once

void library_entry(long cpu_duration_ns);
