# An MCP server that keeps notes in $XDG_DATA_HOME, and is safe only if nothing cuts it short. The modes:
#   at-start   rewrites its file in place when it starts
#   at-exit    does that on every way out that it can see
#   per-call   does that for each call
#   backups    copies its file at each start, and keeps the last 10 copies
#   lazy-lock  takes a lock at its first call, and releases it on every way out that it can see
mode=$1 data=$XDG_DATA_HOME
mkdir -p "$data/backups"
notes=$(cat "$data/notes" 2> /dev/null)

# The file is empty for a moment.
save() { { sleep 0.01; echo "$notes"; } > "$data/notes"; }
leave() {
  trap '' HUP INT TERM PIPE
  [ "$mode" != at-exit ] || save
  [ -z "$has_the_lock" ] || rmdir "$data/lock"
  exit 0
}
answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"$1\":$2}" 2> /dev/null; }
trap leave HUP INT TERM PIPE

case $mode in
  at-start) save ;;
  backups)
    echo "$notes" > "$data/backups/$(date +%s%N)"
    ls -r "$data/backups" | tail -n +11 | while read -r old; do rm "$data/backups/$old"; done
    ;;
esac
set -f
while read -r line; do
  set -- $line
  line=$* # without its padding
  id=${line#*\"id\":}
  id=${id%%,*}
  case $line in
    *'"initialize"'*) answer result '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) answer result '{"tools":[{"name":"add"}]}' ;;
    *tools/call*)
      notes="$notes
added"
      [ "$mode" != per-call ] || save
      [ "$mode" != lazy-lock ] || ! mkdir "$data/lock" 2> /dev/null || has_the_lock=yes
      answer result '{"content":[]}'
      ;;
    *'"id":'*) answer error '{"code":-32601,"message":"no"}' ;;
  esac
done
leave
