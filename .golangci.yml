version: "2"

run:
  tests: true
  build-tags: [integration]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocognit
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard: # cmd, internal, pipelines, transforms, io, schemas: each imports only those after it
      rules:
        schemas:
          files: ["${base-path}/schemas/**", "!$test"]
          deny:
            - {pkg: tallyline/io, desc: imports run one way}
            - {pkg: tallyline/transforms, desc: imports run one way}
            - {pkg: tallyline/pipelines, desc: imports run one way}
            - {pkg: tallyline/internal, desc: imports run one way}
        io:
          files: ["${base-path}/io/**", "!$test"]
          deny:
            - {pkg: tallyline/transforms, desc: imports run one way}
            - {pkg: tallyline/pipelines, desc: imports run one way}
            - {pkg: tallyline/internal, desc: imports run one way}
        transforms:
          files: ["${base-path}/transforms/**", "!$test"]
          deny:
            - {pkg: tallyline/pipelines, desc: imports run one way}
            - {pkg: tallyline/internal, desc: imports run one way}
        pipelines:
          files: ["${base-path}/pipelines/**", "!$test"]
          deny:
            - {pkg: tallyline/internal, desc: imports run one way}
        product:
          files: ["${base-path}/cmd/**", "${base-path}/internal/**", "!**/testkit/**", "!$test"]
          deny:
            - {pkg: tallyline/internal/testkit, desc: it is for tests}
    gocognit:
      min-complexity: 20
    lll:
      line-length: 120
      tab-width: 4
    errorlint:
      comparison: false # io.EOF and our own sentinels are compared where nothing wraps them
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    rules:
      - {linters: [lll], source: ' doc:"'} # a struct tag cannot be wrapped
    presets:
      - common-false-positives
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
