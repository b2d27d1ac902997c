#!/bin/sh
# A full YAML parser, to compare with the subset that skills and workflows use. It runs on the Node of node.sh.
. "$(dirname "$0")/common"

install() {
	PATH=$CRUCIBLE_PEERS/node/bin:$PATH npm install --prefix "$CRUCIBLE_PEERS/yaml" \
		--ignore-scripts --no-audit --no-fund --loglevel error --save-exact yaml@2.9.1
}
once yaml install
