/* What the server says to the collector, since a client may have taken it over. An input is the
 * bytes on the socket, in parts; a window is closed between two. The server reads nothing. */
#include <sys/socket.h>

#include "../unit/relay_fixture.h"
#include "base/clock.h"
#include "fuzz.h"

void fuzz_seed(void)
{
	static const char names[] = "sched:sched_switch\0usdt:/bin/x:a:b";

	for (int type = 0; type < LINK_REQUEST_TYPES; type++) {
		struct cursor tail = { .at = (const uint8_t *)names,
				       .left = type == LINK_START_CALLS ? strlen(names) + 1
									: sizeof(names) };
		auto_buffer bytes = { 0 };
		auto_buffer seed = { 0 };

		relay_rig_frame(&(struct link_request){ .type = LINK_RESUME }, &bytes);
		fuzz_put_part(&seed, bytes.data, bytes.size);
		bytes.size = 0;
		relay_rig_frame(&(struct link_request){ LINK_START_EVENTS, 1, tail }, &bytes);
		relay_rig_frame(&(struct link_request){ type, 1, tail }, &bytes);
		fuzz_put_part(&seed, bytes.data, bytes.size);
		fuzz_add_seed(&seed);
	}
}

void fuzz_run(struct cursor input)
{
	struct relay_rig rig;

	relay_rig_init(&rig, 1 << 12);
	relay_allow_probes(rig.relay, &rig.probing);

	uint64_t cut_ns = relay_get_stored_ns(rig.relay);

	for (; input.left; cut_ns += NS_PER_S) {
		struct cursor part = fuzz_take_part(&input);

		relay_publish(rig.relay, profile_new(), cut_ns, cut_ns + NS_PER_S);
		send(rig.calls_fd, part.at, part.left, MSG_DONTWAIT);
		if (relay_rig_work(&rig) < 0)
			relay_rig_replace_server(&rig);
		require(relay_get_stored_ns(rig.relay) <= cut_ns + NS_PER_S);
		require(relay_get_memo(rig.relay)->size <= LINK_MAX_TAIL_BYTES);
	}
	relay_rig_clear(&rig);
	require(rig.abandoned_captures >= rig.started_captures);
}
