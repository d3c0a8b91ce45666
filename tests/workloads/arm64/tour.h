/* A short run through every kind of frame, which is compiled in several ways. */
#pragma once

void tour(void);
/* It has no frame: its return address is in the link register only. */
long tour_leaf(long value);
void tour_handler(int signal_number);
