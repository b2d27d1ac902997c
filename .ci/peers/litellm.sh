#!/bin/sh
# The LiteLLM proxy.
. "$(dirname "$0")/common"

install() {
	conda litellm python=3.12 litellm=1.82.6 fastapi uvicorn uvloop orjson pyyaml apscheduler backoff \
		cryptography pyjwt python-multipart email-validator websockets rich boto3 pynacl mcp

	# The proxy imports fastapi_sso as it starts, and conda-forge has no build of it. Only the
	# admin pages' single sign-on uses it, so empty classes will do.
	sso=$CRUCIBLE_PEERS/litellm/lib/python3.12/site-packages/fastapi_sso/sso
	mkdir -p "$sso"
	printf 'class DiscoveryDocument: pass\nclass OpenID: pass\n' >"$sso/base.py"
	printf 'class MicrosoftSSO: pass\n' >"$sso/microsoft.py"
}
once litellm install
