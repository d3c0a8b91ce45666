/* Giving up capabilities and root.
 *
 * Capabilities belong to a thread, and a new thread inherits them. So call these while the process
 * has one thread. Each returns 0 or -errno. */
#pragma once

#include <stdint.h>
#include <sys/capability.h>
#include <sys/types.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

/* Gives up every capability that is not in @kept, a mask of CAPABILITY(). It sets no_new_privs and
 * empties the ambient and inheritable sets, so exec brings none back. The bounding set shrinks too
 * if the process has CAP_SETPCAP, which the kernel asks for. */
int privileges_keep(uint64_t kept);

/* Gives up every capability. The user's other processes cannot trace this one afterwards. */
int privileges_drop(void);

/* The user that privileges_drop_to() would leave this process with. */
uid_t privileges_user_after_drop(uid_t id);
/* As privileges_drop(), and root also becomes the user and group @id, with no other groups. Any
 * other user stays who it is. So does a root that lacks CAP_SETUID, CAP_SETGID or CAP_KILL. */
int privileges_drop_to(uid_t id);
