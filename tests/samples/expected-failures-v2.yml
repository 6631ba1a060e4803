# Shared with the MCP conformance suite.
halfclose-version: 2
halfclose-release: 0.3.0
server:
  - tools-call-sampling
  - eof:exit-code
  - eof:exit-on-eof | asleep | in eof-idle-socket, subscription-eof # a timer
  - eof:answers-before-eof | lost replies | not in eof-idle
  - "sigint:no-crash@my search on linux | Error: read (errno 4)"
client:
  - auth/basic-dcr:token-request
needs-call:
  - sigterm:exit-on-signal | asleep | in sigterm-slow-request
intermittent:
  - broken-stdout:no-crash | SIGABRT | in generated runs
