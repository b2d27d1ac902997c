#!/bin/sh
# Cargo, one of the toolchains that must work confined, and the linker that it calls.
. "$(dirname "$0")/common"
debian gcc libc6-dev
once rust conda rust 'rust=1.96.0'
