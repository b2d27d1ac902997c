//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"
)

// strictRules is the table for Start. A call that no rule fits is absent. Among those are io_uring, System V
// memory, mounts, file_setattr, and clone3 and openat2, whose flags a filter cannot see.
// markLimit is the resource limit that marks the commands, which none may change: see family.
func (k kernel) strictRules(markLimit uint32) []rule {
	return slices.Concat(fileRules(), socketRules(), k.processRules(markLimit), architectureRules(), []rule{plainCalls().allow()})
}

// looseRules is the table for Wrap, which allows a call that no rule fits. It refuses what Landlock
// misses: sockets of every protocol, and on old kernels the ways to truncate a file without writing it.
func (k kernel) looseRules(network bool) (table []rule) {
	if k.abi < abiTruncate {
		table = append(table, calls{unix.SYS_TRUNCATE}.answer(refused), calls{unix.SYS_OPENAT2}.answer(absent),
			calls{unix.SYS_OPENAT}.answer(refused, truncatingRead(2)), oldOpen().answer(refused, truncatingRead(1)))
	}
	if !network {
		table = append(table, calls{unix.SYS_SOCKET}.allow(is(0, unix.AF_UNIX, unix.AF_NETLINK)), calls{unix.SYS_SOCKET}.answer(refused))
	}
	if table != nil { // the operations of io_uring pass no filter
		table = append(table, calls{unix.SYS_IO_URING_SETUP}.answer(absent))
	}
	return table
}

func truncatingRead(flags uint32) test {
	return masked(flags, unix.O_TRUNC|unix.O_ACCMODE, unix.O_TRUNC|unix.O_RDONLY, unix.O_TRUNC|unix.O_ACCMODE)
}

// openRules is for a call whose flags and mode follow its path.
func openRules(open calls, file place) []rule {
	flags, mode := uint32(file.path+1), uint32(file.path+2)
	return []rule{
		open.answer(refused, truncatingRead(flags)),
		open.answer(refused, masked(flags, unix.O_ACCMODE, unix.O_ACCMODE)), // for ioctl only: Landlock would let it open any device
		open.allow(masked(flags, unix.O_ACCMODE|unix.O_CREAT, unix.O_RDONLY)),
		open.watch(noteWrite(present, file), masked(flags, unix.O_CREAT|unix.O_TMPFILE, 0)),
		open.watch(noteWrite(either, file), masked(mode, setID, 0)),
		open.answer(refused),
	}
}

func fileRules() []rule {
	const fionbio, fionclex, fioclex, fiemap = 0x5421, 0x5450, 0x5451, 0xc020660b
	const workingFolder = 1<<32 + unix.AT_FDCWD
	return append(openRules(calls{unix.SYS_OPENAT}, at(0)),
		calls{unix.SYS_MKDIRAT}.watch(noteWrite(missing, at(0))),
		calls{unix.SYS_MKNODAT}.watch(noteWrite(missing, at(0)), masked(2, setID, 0)),
		calls{unix.SYS_SYMLINKAT}.watch(noteWrite(missing, at(1))),
		calls{unix.SYS_LINKAT}.watch(noteWrite(missing, at(2))),
		calls{unix.SYS_UNLINKAT}.watch(noteWrite(present, at(0).itself()), is(2, 0)),
		calls{unix.SYS_UNLINKAT}.watch(noteWrite(present, at(0).itself()), is(0, workingFolder)),
		calls{unix.SYS_UNLINKAT}.allow(), // a folder inside a tree that is being removed: its files were noted
		calls{unix.SYS_RENAMEAT2}.watch(noteWrite(present, at(0).itself(), at(2).itself())),
		calls{unix.SYS_READLINKAT}.watch(readProcessLink(1)),

		calls{unix.SYS_TRUNCATE}.judge(change(named(0), truncate)),
		calls{unix.SYS_FCHMOD}.judge(change(opened(), chmod)),
		calls{unix.SYS_FCHMODAT}.judge(change(at(0), chmod)),
		calls{unix.SYS_FCHMODAT2}.judge(change(at(0).withFlags(3), chmod)),
		calls{unix.SYS_FCHOWN}.judge(change(opened(), chown)),
		calls{unix.SYS_FCHOWNAT}.judge(change(at(0).withFlags(4), chown)),
		calls{unix.SYS_UTIMENSAT}.judge(change(at(0).withFlags(3), setTimes)),
		calls{unix.SYS_SETXATTR}.judge(change(named(0), setAttribute)),
		calls{unix.SYS_LSETXATTR}.judge(change(named(0).itself(), setAttribute)),
		calls{unix.SYS_FSETXATTR}.judge(change(opened(), setAttribute)),
		calls{unix.SYS_REMOVEXATTR}.judge(change(named(0), removeAttribute)),
		calls{unix.SYS_LREMOVEXATTR}.judge(change(named(0).itself(), removeAttribute)),
		calls{unix.SYS_FREMOVEXATTR}.judge(change(opened(), removeAttribute)),

		// These requests only ask, or change the descriptor itself.
		calls{unix.SYS_IOCTL}.allow(is(1, unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ, unix.TIOCGPGRP, unix.TIOCINQ, unix.TIOCOUTQ,
			fionbio, fionclex, fioclex, fiemap, unix.FS_IOC_GETFLAGS, unix.SIOCGIFNAME, unix.SIOCGIFINDEX, unix.SIOCGIFCONF, unix.SIOCGIFFLAGS)),
		calls{unix.SYS_IOCTL}.answer(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOTTY)),
	)
}

// socketRules gives out only sockets that must connect before they can send, and those that ask the kernel.
func socketRules() []rule {
	socket, stream := calls{unix.SYS_SOCKET}, masked(1, socketType, unix.SOCK_STREAM, unix.SOCK_SEQPACKET)
	return []rule{
		calls{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR}.allow(is(0, unix.AF_UNIX), stream),
		socket.allow(is(0, unix.AF_INET, unix.AF_INET6), masked(1, socketType, unix.SOCK_STREAM), is(2, 0, unix.IPPROTO_TCP)),
		socket.allow(is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG)),
		socket.answer(refused, is(2, unix.IPPROTO_MPTCP)),                    // Go tries it first, and falls back to TCP
		socket.answer(refused, is(0, unix.AF_INET6), is(1, unix.SOCK_DGRAM)), // libcurl only asks whether there is IPv6
		socket.judge(refuseSocket, is(0, unix.AF_INET, unix.AF_INET6, unix.AF_PACKET)),
		calls{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR}.answer(refused),
		calls{unix.SYS_LISTEN}.judge(listen),
		calls{unix.SYS_CONNECT}.judge(connect),
		// TCP Fast Open connects as it sends.
		calls{unix.SYS_SENDTO, unix.SYS_SENDMMSG}.answer(refused, masked(3, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN)),
		calls{unix.SYS_SENDMSG}.answer(refused, masked(2, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN)),
		// A listener that shared a service's port would take its clients. The option succeeds and has no effect.
		calls{unix.SYS_SETSOCKOPT}.answer(unix.SECCOMP_RET_ERRNO, is(1, unix.SOL_SOCKET), is(2, unix.SO_REUSEPORT)),
	}
}

func (k kernel) processRules(markLimit uint32) []rule {
	const ioprioProcess = 1
	const escapes = unix.CLONE_PARENT | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
	signals := calls{unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
	tuning := calls{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER}
	table := []rule{
		calls{unix.SYS_CLONE}.allow(masked(0, escapes, 0)),
		// Once the supervisor has gone, a listener of the command's own could allow its calls.
		calls{unix.SYS_SECCOMP}.answer(refused, masked(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		calls{unix.SYS_PRLIMIT64}.allow(is(2, 0), highHalfIsZero(2)), // only reads
		calls{unix.SYS_PRLIMIT64}.answer(refused, is(1, markLimit)),
		calls{unix.SYS_SETRLIMIT}.answer(refused, is(0, markLimit)),
		tuning.allow(is(0, 0)),
		tuning.judge(ownProcess("change", 0)),
		calls{unix.SYS_SETPRIORITY}.allow(is(0, unix.PRIO_PROCESS), is(1, 0)),
		calls{unix.SYS_SETPRIORITY}.judge(ownProcess("change", 1), is(0, unix.PRIO_PROCESS)),
		calls{unix.SYS_IOPRIO_SET}.allow(is(0, ioprioProcess), is(1, 0)),
		calls{unix.SYS_KILL}.allow(is(0, 0)), // its own group, which lies in its own session
	}
	if k.abi < abiScopes { // the owner of a descriptor gets signals from it
		return append(table, calls{unix.SYS_FCNTL}.answer(refused, is(1, unix.F_SETOWN, unix.F_SETOWN_EX)),
			calls{unix.SYS_KILL}.judge(kill), signals.judge(ownProcess("signal", 0)))
	}
	// Landlock keeps signals inside the run, so those with which Go switches goroutines need not wait.
	return append(table, calls{unix.SYS_TGKILL}.allow(is(2, uint32(unix.SIGURG))),
		calls{unix.SYS_KILL}.watch(kill), signals.watch(ownProcess("signal", 0)))
}

// plainCalls cannot reach outside the sandbox, once the rules above have had their turn.
func plainCalls() calls {
	return calls{
		// Files and descriptors. Landlock judged the writing when the file was opened.
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_PREADV,
		unix.SYS_PWRITEV, unix.SYS_PREADV2, unix.SYS_PWRITEV2, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_CLOSE_RANGE, unix.SYS_DUP,
		unix.SYS_DUP3, unix.SYS_FCNTL, unix.SYS_FLOCK, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNC, unix.SYS_SYNCFS,
		unix.SYS_SYNC_FILE_RANGE, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE, unix.SYS_FADVISE64, unix.SYS_READAHEAD, unix.SYS_SENDFILE,
		unix.SYS_SPLICE, unix.SYS_TEE, unix.SYS_VMSPLICE, unix.SYS_COPY_FILE_RANGE, unix.SYS_PIPE2, unix.SYS_MEMFD_CREATE,
		unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_STATFS, unix.SYS_FSTATFS, unix.SYS_FACCESSAT,
		unix.SYS_FACCESSAT2, unix.SYS_GETDENTS64, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_UMASK, unix.SYS_GETXATTR,
		unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
		// Waiting and time.
		unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2,
		unix.SYS_EVENTFD2, unix.SYS_SIGNALFD4, unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_INOTIFY_RM_WATCH,
		unix.SYS_FUTEX, unix.SYS_FUTEX_WAITV, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME,
		unix.SYS_CLOCK_GETRES, unix.SYS_GETTIMEOFDAY, unix.SYS_TIMES, unix.SYS_GETITIMER, unix.SYS_SETITIMER, unix.SYS_TIMER_CREATE,
		unix.SYS_TIMER_SETTIME, unix.SYS_TIMER_GETTIME, unix.SYS_TIMER_GETOVERRUN, unix.SYS_TIMER_DELETE, unix.SYS_TIMERFD_CREATE,
		unix.SYS_TIMERFD_SETTIME, unix.SYS_TIMERFD_GETTIME,
		// Memory.
		unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_MSYNC,
		unix.SYS_MINCORE, unix.SYS_MLOCK, unix.SYS_MLOCK2, unix.SYS_MLOCKALL, unix.SYS_MUNLOCK, unix.SYS_MUNLOCKALL,
		unix.SYS_MEMBARRIER, unix.SYS_MBIND, unix.SYS_GET_MEMPOLICY, unix.SYS_SET_MEMPOLICY, unix.SYS_PKEY_ALLOC, unix.SYS_PKEY_FREE,
		unix.SYS_PKEY_MPROTECT,
		// The process itself. It has no capability to change its user, and Landlock keeps a debugger inside the run.
		unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_PIDFD_OPEN,
		unix.SYS_SETSID, unix.SYS_SETPGID, unix.SYS_PRCTL, unix.SYS_PERSONALITY, unix.SYS_RSEQ, unix.SYS_SET_TID_ADDRESS,
		unix.SYS_SET_ROBUST_LIST, unix.SYS_SETRLIMIT, unix.SYS_SCHED_YIELD, unix.SYS_RESTART_SYSCALL, unix.SYS_SIGALTSTACK,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGPENDING, unix.SYS_RT_SIGSUSPEND,
		unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SETUID, unix.SYS_SETGID, unix.SYS_SETREUID, unix.SYS_SETREGID, unix.SYS_SETRESUID,
		unix.SYS_SETRESGID, unix.SYS_SETFSUID, unix.SYS_SETFSGID, unix.SYS_SETGROUPS, unix.SYS_CAPSET, unix.SYS_SECCOMP,
		unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_LANDLOCK_ADD_RULE, unix.SYS_LANDLOCK_RESTRICT_SELF, unix.SYS_PTRACE,
		unix.SYS_PROCESS_VM_READV,
		// Questions.
		unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETSID, unix.SYS_GETPGID, unix.SYS_GETUID, unix.SYS_GETEUID,
		unix.SYS_GETGID, unix.SYS_GETEGID, unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_GETGROUPS, unix.SYS_CAPGET,
		unix.SYS_GETRLIMIT, unix.SYS_GETRUSAGE, unix.SYS_GETPRIORITY, unix.SYS_IOPRIO_GET, unix.SYS_GETCPU, unix.SYS_GETRANDOM,
		unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_SCHED_GETAFFINITY, unix.SYS_SCHED_GETATTR, unix.SYS_SCHED_GETPARAM,
		unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MAX, unix.SYS_SCHED_GET_PRIORITY_MIN,
		// Sockets that the rules above let it have.
		unix.SYS_BIND, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT,
		unix.SYS_SETSOCKOPT, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_RECVFROM, unix.SYS_RECVMSG,
		unix.SYS_RECVMMSG,
	}
}
