# Shared with the MCP conformance suite.
halfclose-version: 1
server:
  - tools-call-sampling
  - eof:answers-before-eof
  - sigint:no-crash@search # only this server
client:
  - auth/basic-dcr:token-request
needs-call:
  - sigterm:exit-on-signal
intermittent:
  - broken-stdout:no-crash
