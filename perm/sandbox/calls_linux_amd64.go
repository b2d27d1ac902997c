package sandbox

import "golang.org/x/sys/unix"

func oldOpen() calls { return calls{unix.SYS_OPEN} }

// architectureRules covers the older forms of calls, which newer processors never had.
func architectureRules() []rule {
	return append(openRules(oldOpen(), named(0)),
		calls{unix.SYS_CREAT}.watch(noteWrite(either, named(0)), masked(1, setID, 0)),
		calls{unix.SYS_MKDIR}.watch(noteWrite(missing, named(0))),
		calls{unix.SYS_MKNOD}.watch(noteWrite(missing, named(0)), masked(1, setID, 0)),
		calls{unix.SYS_LINK, unix.SYS_SYMLINK}.watch(noteWrite(missing, named(1))),
		calls{unix.SYS_UNLINK, unix.SYS_RMDIR}.watch(noteWrite(present, named(0).itself())),
		calls{unix.SYS_RENAME}.watch(noteWrite(present, named(0).itself(), named(1).itself())),
		calls{unix.SYS_RENAMEAT}.watch(noteWrite(present, at(0).itself(), at(2).itself())),
		calls{unix.SYS_READLINK}.watch(readProcessLink(0)),
		calls{unix.SYS_CHMOD}.judge(change(named(0), chmod)),
		calls{unix.SYS_CHOWN}.judge(change(named(0), chown)),
		calls{unix.SYS_LCHOWN}.judge(change(named(0).itself(), chown)),
		calls{
			unix.SYS_ACCESS, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_GETDENTS, unix.SYS_DUP2, unix.SYS_PIPE, unix.SYS_POLL,
			unix.SYS_SELECT, unix.SYS_EPOLL_CREATE, unix.SYS_EPOLL_WAIT, unix.SYS_EVENTFD, unix.SYS_SIGNALFD, unix.SYS_INOTIFY_INIT,
			unix.SYS_ALARM, unix.SYS_PAUSE, unix.SYS_TIME, unix.SYS_FORK, unix.SYS_VFORK, unix.SYS_GETPGRP, unix.SYS_ARCH_PRCTL,
		}.allow(),
	)
}
