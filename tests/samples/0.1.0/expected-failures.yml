halfclose-version: 1
server:
  - eof:exit-code
