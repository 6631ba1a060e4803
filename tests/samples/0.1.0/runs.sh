# The runs in which release 0.1.0 (commit b471be7) wrote the reports in this folder. Never edit a sample.
# `sh runs.sh NAME` writes NAME.json into the working directory, with the halfclose on the PATH.
name=$1
run() {
  subcommand=$1
  shift
  exec halfclose "$subcommand" --json "$name.json" "$@"
}
case $name in
check)
  run check --only eof-idle --only eof-slow-request --only broken-stdout --only sigterm --only as-zed \
    --mcp-version 2025-06-18 --grace 1s \
    -- sh -c 'sleep 30 >/dev/null 2>&1 & exec halfclose specimen panics-on-epipe fails-on-sigterm'
  ;;
fuzz)
  run fuzz --seed 1 --runs 12 --mcp-version 2025-06-18 -- halfclose specimen when:string-id+unknown
  ;;
client)
  run client --only direct/polite/close --only direct/stubborn/sigkill --grace 300ms \
    -- halfclose specimen-client '{server}' panics-on-close
  ;;
servers)
  cp "$(dirname "$0")/servers.toml" "$(dirname "$0")/expected-failures.yml" .
  run check --config servers.toml --only eof-idle --only eof-burst
  ;;
shard-[12])
  run check --shard "${name#shard-}/2" --only 'broken-stdout*' --only 'eof-idle*' --only 'sigterm*' --runs 2 \
    --mcp-version 2025-06-18 -- halfclose specimen panics-on-epipe fails-on-sigterm banner
  ;;
*) exit 2 ;;
esac
