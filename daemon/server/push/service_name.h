/* Names of services that stay the same from run to run and from host to host. */
#pragma once

/* Takes the label service_name, and the process's @comm or "". Returns the name without whatever
 * in it was made up for one container, login or command; "" if nothing is left. The caller frees
 * it. */
char *service_name_make_lasting(const char *name, const char *comm);
