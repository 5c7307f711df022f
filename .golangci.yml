version: "2"

run:
  timeout: 20m
  build-tags: [long]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    lll:
      line-length: 120
    depguard:
      rules:
        e2e-framework:
          files: ["$all", "!**/test/conformance/**"]
          deny:
            - pkg: k8s.io/kubernetes
              desc: importing the e2e framework redirects logs and adds global flags, so only the specs may
        lab:
          files: ["**/pkg/**", "**/test/conformance/**", "**/cmd/commatrix-tests/**", "**/cmd/oc-commatrix/**",
            "**/internal/command/suite/**", "**/internal/command/plugin/**"]
          deny:
            - pkg: github.com/commatrix-tests/commatrix-tests/test/lab
              desc: to the product, the lab is a kubeadm cluster like any other
        derivation:
          files: ["**/pkg/derive/**", "**/internal/source/catalog/**", "!$test"]
          deny:
            - pkg: github.com/commatrix-tests/commatrix-tests/docs-matrices
              desc: the comparison of the derived and the documented matrix must be able to fail
            - pkg: github.com/commatrix-tests/commatrix-tests/internal/judge/documented
              desc: the comparison of the derived and the documented matrix must be able to fail
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [revive]
        text: dot-imports
        source: github.com/onsi/gomega
      - linters: [lll]
        source: \+kubebuilder # a marker cannot be broken

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/commatrix-tests/commatrix-tests]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
