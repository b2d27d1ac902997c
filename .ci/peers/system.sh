#!/bin/sh
# What isolates the peers, and the programs that tests drive or compare with.
. "$(dirname "$0")/common"
debian iproute2 util-linux procps git curl tmux openssh-server openssh-client \
	git-doc python3-doc qemu-user busybox-static ripgrep time mandoc
