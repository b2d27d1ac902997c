#!/bin/sh
# Node, the MCP reference servers and conformance suite, and an ACP client with the protocol's schema.
. "$(dirname "$0")/common"

install() {
	conda node 'nodejs=24'
	prefix=$CRUCIBLE_PEERS/node
	PATH=$prefix/bin:$PATH npm install --prefix "$prefix/peers" --ignore-scripts --no-audit --no-fund --loglevel error --save-exact \
		@modelcontextprotocol/conformance@0.2.0-alpha.12 \
		@modelcontextprotocol/server-everything@2026.8.31 \
		@modelcontextprotocol/server-filesystem@2026.8.31 \
		@modelcontextprotocol/server@2.6.0 \
		@agentclientprotocol/sdk@2.12.1 \
		acpx@0.19.1 \
		ajv@8.17.1
}
once node install
