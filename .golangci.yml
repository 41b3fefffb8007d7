version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        engine-does-no-io:
          files: ["**/internal/trace/**", "**/internal/model/**", "**/internal/evidence/**", "!$test"]
          deny:
            - {pkg: os, desc: the engine is a pure function of the evidence}
            - {pkg: io, desc: the engine is a pure function of the evidence}
            - {pkg: math/rand, desc: the same evidence gives the same report}
            - {pkg: k8s.io/client-go, desc: gather answers questions}
            - {pkg: github.com/lasthop/lasthop/internal/gather, desc: gather answers questions}
            - {pkg: github.com/lasthop/lasthop/internal/read, desc: the engine sees facts only}
        trace-sees-no-text:
          files: ["**/internal/trace/**", "!$test"]
          deny:
            - {pkg: regexp, desc: messages become typed facts in read}
            - {pkg: net$, desc: the engine opens no socket}
            - {pkg: net/http, desc: the engine opens no socket}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
