# A stdio MCP server for the black-box tests. It notes its process id in $MARK, and each tool call
# in $MARK.calls. It is rude on purpose: it prints a banner, and ignores SIGTERM and, if $LINGER
# is set, the end of its input.
trap '' TERM
echo $$ >>"$MARK"
sleep "${DELAY:-0}"
echo "Notes server ready"

answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
text() { answer '{"content":[{"type":"text","text":"'"$1"'"}],"isError":'"${2:-false}"'}'; }

while IFS= read -r line; do
	id=${line#*\"id\":}
	id=${id%%,*}
	case $line in *tools/call*) printf '%s\n' "$line" >>"$MARK.calls" ;; esac
	case $line in
	*notifications/*) ;;
	*'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{},"prompts":{}}}' ;;
	*tools/list*) answer '{"tools":[{"name":"look","annotations":{"readOnlyHint":true}},{"name":"env"},{"name":"fail"},{"name":"crash"},{"name":"hang"},{"name":"big"},{"name":"odd.name","inputSchema":{"anyOf":[{"properties":{"a":{}}}]}},{"name":"broken","inputSchema":7}]}' ;;
	*resources/list*) answer '{"resources":[{"uri":"note://one","name":"One"}]}' ;;
	*resources/read*) answer '{"contents":[{"uri":"note://one","text":"the first note"}]}' ;;
	*prompts/list*) answer '{"prompts":[{"name":"review","description":"Review a topic","arguments":[{"name":"topic","required":true}]}]}' ;;
	*prompts/get*)
		topic=${line#*\"topic\":\"}
		answer '{"messages":[{"role":"user","content":{"type":"text","text":"Please review '"${topic%%\"*}"'"}}]}'
		;;
	*'"look"'* | *'"odd.name"'*) text "looked" ;;
	*'"env"'*) text "token=$TOKEN key=$CRUCIBLE_API_KEY." ;;
	*'"fail"'*) text "no such note" true ;;
	*'"crash"'*) echo "out of memory" >&2 && exit 3 ;;
	*'"hang"'*) ;;
	*'"big"'*)
		printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"' "$id"
		head -c 10000000 /dev/zero | tr '\0' x
		echo '"}]}}'
		;;
	*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown"}}\n' "$id" ;;
	esac
done
[ -z "$LINGER" ] || exec sleep 600
