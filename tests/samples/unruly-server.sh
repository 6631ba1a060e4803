# An MCP server whose name, output and child hold everything that a report has to keep inert, and a secret.
markup='</title></svg></pre>]]><script>alert(1)</script><img src=x onerror=alert(1)> & [a](//a.invalid) @a `|```'
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id": *\([^,}]*\).*/\1/p')
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{},%s}}\n' "$id" \
    "\"serverInfo\":{\"name\":\"::error::\\u001b[2J\\ufffe$API_TOKEN\\n::error::##[error]$markup\",\"version\":\"<b>\\\"\\r\"}"
done
unruly() {
  printf '%s\n' "$API_TOKEN" "::error::$markup" '  ::error::a' '##[error]a' '```'
  printf '\033[2J\033]0;a\007\377\376\357\277\276\r::error::a\n'
}
unruly
{
  printf 'Traceback (most recent call last):\n  File "<b>.py", line 1, in <module>\n'
  printf 'ValueError: %s\033[2J\377\357\277\276##[error]%s\n' "$API_TOKEN" "$markup"
  unruly
} >&2
sh -c 'sleep 30; :' "<b>$API_TOKEN" "$markup" >/dev/null 2>&1 &
exit 1
