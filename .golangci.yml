version: "2"

run:
  build-tags: [conformance, apps]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - reassign
    - unconvert
    - wastedassign
    - zerologlint

  settings:
    depguard:
      rules:
        # The simulator replays these packages from a seed, which only works while they do no I/O.
        deterministic:
          files:
            - "**/zab/*.go"
            - "**/datatree/*.go"
            - "**/server/internal/{clock,frontend,inspect,orderer,replica,session,view}/*.go"
            - "**/server/replicated/*.go"
            - "!$test"
          list-mode: lax
          allow: [net/netip] # parses addresses and opens nothing
          deny:
            - { pkg: net, desc: sockets belong to the shell around this package }
            - { pkg: os, desc: files belong to the shell around this package }
            - { pkg: syscall, desc: system calls belong to the shell around this package }
            - { pkg: golang.org/x/sys, desc: system calls belong to the shell around this package }
        zab:
          files: ["**/zab/*.go", "**/zab/**/*.go", "!$test"]
          deny:
            - { pkg: github.com/zabkeeper/zabkeeper/datatree, desc: to zab a txn is bytes and a snapshot is a stream }
        datatree:
          files: ["**/datatree/*.go", "**/datatree/**/*.go", "!$test"]
          deny:
            - { pkg: github.com/zabkeeper/zabkeeper/zab, desc: the tree does not know how txns are agreed }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)|context\.With(Timeout|Deadline).*)$
          msg: this package has no clock; time comes in with its events

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(zab|datatree|server/internal/(clock|frontend|inspect|orderer|replica|session|view)|server/replicated)/[^/]+\.go$
      - linters: [forbidigo]
        path: _test\.go$
