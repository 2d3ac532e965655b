// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The cgroup programs for connect, bind and release. They run in the owner's
// context, which packets do not, and so tie each socket to its process.
#pragma once

#include "ring.h"

#define PASS 1
#define REFUSE 0
// A proxy takes up to three requests before the real opening.
#define OPENING_TRIES 4

static __always_inline int note_connect(struct bpf_sock_addr *call)
{
	if (call->protocol != IPPROTO_TCP)
		return PASS;

	struct task_struct *task = current_task();
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct socket_entry socket = {
		.pid = pid_in_namespace(leader, pid_namespace),
		.kernel_pid = BPF_CORE_READ(task, tgid),
		.life = BPF_CORE_READ(leader, start_time) + BPF_CORE_READ(task, self_exec_id),
		.fd_hint = BPF_CORE_READ(task, files, next_fd),
		.tries = OPENING_TRIES,
	};
	struct process *process = bpf_map_lookup_elem(&processes, &socket.pid);
	u64 cookie = bpf_get_socket_cookie(call);

	if (!socket.pid || socket.pid == daemon_pid)
		return PASS;
	if (process && process->life == socket.life && process->excluded_until &&
	    bpf_ktime_get_ns() < process->excluded_until)
		return PASS;
	if (bpf_map_update_elem(&sockets, &cookie, &socket, BPF_ANY))
		count_loss(LOSS_TABLE_FULL);
	return PASS;
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr *call)
{
	return note_connect(call);
}

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr *call)
{
	return note_connect(call);
}

static __always_inline int note_bind(struct bpf_sock *sock)
{
	struct listener_key key = {bpf_get_current_cgroup_id(), sock->src_port};
	struct task_struct *task = current_task();
	u32 pid = pid_in_namespace(BPF_CORE_READ(task, group_leader), pid_namespace);

	if (sock->protocol == IPPROTO_TCP && pid && pid != daemon_pid)
		bpf_map_update_elem(&listeners, &key, &(struct listener){pid}, BPF_ANY);
	return PASS;
}

SEC("cgroup/post_bind4")
int on_bind4(struct bpf_sock *sock)
{
	return note_bind(sock);
}

SEC("cgroup/post_bind6")
int on_bind6(struct bpf_sock *sock)
{
	return note_bind(sock);
}

static __always_inline void forget_socket(struct socket_entry *socket, u64 cookie)
{
	if (socket->state == SOCKET_FRESH ? is_adopted(socket) : socket->state != SOCKET_IGNORED)
		notify(RECORD_CLOSE, cookie, socket->flow.offset[SENT]);
	if (socket->random)
		bpf_map_delete_elem(&hellos, &socket->random);
	if (socket->ticket)
		bpf_map_delete_elem(&released, &cookie);
	bpf_map_delete_elem(&sockets, &cookie);
}

SEC("cgroup/sock_release")
int on_release(struct bpf_sock *sock)
{
	u64 cookie = bpf_get_socket_cookie(sock);
	struct socket_entry *socket = bpf_map_lookup_elem(&sockets, &cookie);

	if (socket)
		forget_socket(socket, cookie);
	return PASS;
}
