version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^yaml\.(Marshal|JSONToYAML)$', pkg: '^sigs\.k8s\.io/yaml$', msg: its order of keys can change from run to run; use yamltext.Marshal}
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T"}]
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: unused-parameter
    # Imports point one way: docs/architecture.md has the layers.
    depguard:
      rules:
        command-line:
          list-mode: lax
          files: ["**/internal/**"]
          deny:
            - {pkg: coppice.dev/coppice/internal/cli, desc: nothing imports the command line}
        sandbox:
          list-mode: lax
          files: ["$all", "!$test", "!**/internal/cli/*.go", "!**/internal/sandbox/**"]
          deny:
            - {pkg: coppice.dev/coppice/internal/sandbox, desc: only cli and tests know of the sandbox}
        simulators:
          list-mode: lax
          files: ["**/internal/sandbox/**", "!$test"]
          deny:
            - {pkg: coppice.dev/coppice/internal/rollout, desc: the simulators and the planner check each other}
            - {pkg: coppice.dev/coppice/internal/plan, desc: the simulators and the planner check each other}
            - {pkg: coppice.dev/coppice/internal/deploy, desc: the sandbox only sees objects}
            - {pkg: coppice.dev/coppice/internal/fleet, desc: the sandbox only sees objects}
        text:
          list-mode: lax
          files: ["**/internal/{harmless,limit,redact,sops,textfile,yamltext}/*.go", "!$test"]
          allow: [coppice.dev/coppice/internal/limit, coppice.dev/coppice/internal/textfile]
          deny:
            - {pkg: coppice.dev/coppice, desc: it is from a later layer}
        foundation:
          list-mode: lax
          files: ["**/internal/{gotpl,kube,progress,proxy,release,revision,settings,transfer,values}/*.go", "!$test"]
          allow:
            - coppice.dev/coppice/internal/harmless
            - coppice.dev/coppice/internal/limit
            - coppice.dev/coppice/internal/redact
            - coppice.dev/coppice/internal/settings
            - coppice.dev/coppice/internal/textfile
            - coppice.dev/coppice/internal/yamltext
          deny:
            - {pkg: coppice.dev/coppice, desc: it is from a later layer}
        rendering:
          list-mode: lax
          files:
            - "**/internal/{catalog,explain,osimage,render,resolve,scaffold,schema,site,sylva}/*.go"
            - "**/internal/cluster/**"
            - "!$test"
          allow:
            - coppice.dev/coppice/internal/catalog
            - coppice.dev/coppice/internal/cluster
            - coppice.dev/coppice/internal/gotpl
            - coppice.dev/coppice/internal/harmless
            - coppice.dev/coppice/internal/limit
            - coppice.dev/coppice/internal/osimage$
            - coppice.dev/coppice/internal/proxy
            - coppice.dev/coppice/internal/redact
            - coppice.dev/coppice/internal/release
            - coppice.dev/coppice/internal/resolve
            - coppice.dev/coppice/internal/settings
            - coppice.dev/coppice/internal/site
            - coppice.dev/coppice/internal/sops
            - coppice.dev/coppice/internal/sylva
            - coppice.dev/coppice/internal/textfile
            - coppice.dev/coppice/internal/values
            - coppice.dev/coppice/internal/yamltext
          deny: &pure
            - {pkg: coppice.dev/coppice, desc: it is from a later layer}
            - {pkg: k8s.io/client-go, desc: rendering and planning are pure}
            - {pkg: sigs.k8s.io/controller-runtime, desc: rendering and planning are pure}
            - {pkg: net/http, desc: rendering and planning are pure}
            - {pkg: math/rand, desc: rendering and planning are pure}
        planning:
          list-mode: lax
          files: ["**/internal/{plan,report,rollout}/*.go", "!$test"]
          allow:
            - coppice.dev/coppice/internal/harmless
            - coppice.dev/coppice/internal/plan
            - coppice.dev/coppice/internal/release
            - coppice.dev/coppice/internal/rollout
            - coppice.dev/coppice/internal/values
            - coppice.dev/coppice/internal/yamltext
          deny: *pure
        helm:
          list-mode: lax
          files: ["**/internal/helm/**", "!$test"]
          allow:
            - coppice.dev/coppice/internal/harmless
            - coppice.dev/coppice/internal/helm
            - coppice.dev/coppice/internal/limit
            - coppice.dev/coppice/internal/sops
            - coppice.dev/coppice/internal/textfile
            - coppice.dev/coppice/internal/yamltext
          deny:
            - {pkg: coppice.dev/coppice, desc: it knows charts and nothing else}
        sylvas-chart:
          list-mode: lax
          files: ["**/internal/sylva/*/*.go", "!$test"]
          allow:
            - coppice.dev/coppice/internal/cluster
            - coppice.dev/coppice/internal/helm
            - coppice.dev/coppice/internal/osimage$
            - coppice.dev/coppice/internal/plan
            - coppice.dev/coppice/internal/redact
            - coppice.dev/coppice/internal/release
            - coppice.dev/coppice/internal/render
            - coppice.dev/coppice/internal/rollout
            - coppice.dev/coppice/internal/settings
            - coppice.dev/coppice/internal/site
            - coppice.dev/coppice/internal/sylva
            - coppice.dev/coppice/internal/textfile
            - coppice.dev/coppice/internal/values
            - coppice.dev/coppice/internal/yamltext
          deny: *pure
        clusters:
          list-mode: lax
          files: ["**/internal/{deploy,kind,lease,live,pivot,registry}/*.go", "**/internal/{deploy,osimage}/*/*.go", "**/internal/watch/**", "!$test"]
          deny:
            - {pkg: coppice.dev/coppice/internal/catalog, desc: it takes a release and knows nothing of its making}
            - {pkg: coppice.dev/coppice/internal/render, desc: it takes a release and knows nothing of its making}
            - {pkg: coppice.dev/coppice/internal/site, desc: it takes a release and knows nothing of its making}
            - {pkg: coppice.dev/coppice/internal/fleet, desc: it is from a later layer}
            - {pkg: coppice.dev/coppice/internal/matrix, desc: it is from a later layer}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests compare with the library, and write input with it.
      - {path: '(_test\.go$|^test/)', linters: [forbidigo]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [coppice.dev/coppice]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
