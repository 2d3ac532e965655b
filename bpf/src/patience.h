// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A burst, or one request, can be larger than the ring. So a process waits a
// little while the reader makes room. Lasting overload uses up its patience,
// and is dropped.
#pragma once

#include "state.h"

// A process waits for at most one part in this many of its time, but may take
// that in one piece, up to a patience that depends on the request.
#define WAIT_SHARE 50
#define PATIENCE (100 * MILLISECOND)
#define BULK_PATIENCE (2000 * MILLISECOND)
#define BULK_SIZE (4 << 20)

static __always_inline u64 patience_for(struct flow *flow)
{
	return flow->burst > BULK_SIZE ? BULK_PATIENCE : PATIENCE;
}

static __always_inline bool has_patience(struct activity *activity, u64 now, u64 patience)
{
	return activity && activity->rested_at <= now + patience * WAIT_SHARE;
}

static __always_inline void charge_wait(struct activity *activity, u64 from, u64 until)
{
	if (activity->rested_at < from)
		activity->rested_at = from;
	activity->rested_at += (until - from) * WAIT_SHARE;
}
