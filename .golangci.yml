version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      mode: restricted
formatters:
  enable: [gofmt]
