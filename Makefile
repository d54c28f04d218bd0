# The sandbox's controllers are built without cgo, and share the build cache with coppice only if it is too.
export CGO_ENABLED := 0

ifeq ($(shell uname -s),Darwin)
CACHE := $(HOME)/Library/Caches/coppice
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/coppice
endif
TOOLS := $(CACHE)/tools
HELM_VERSIONS := 3.15.1 4.2.0
LINT_VERSION := 2.12.2
LINT := $(CACHE)/lint-$(LINT_VERSION)/bin/golangci-lint

PREFIX ?= $(HOME)/.local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME ?= 15s
# The nearest tag, or else the commit.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

.PHONY: build install uninstall dist programs demo test test-all test-short test-install faults fuzz lint bench bench-helm image help

build: ## Build bin/coppice
	go build -ldflags "-X coppice.dev/coppice/internal/cli.version=$(VERSION)" -o bin/coppice ./cmd/coppice

BASH_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions
ZSH_COMPLETION = $(DESTDIR)$(PREFIX)/share/zsh/site-functions
FISH_COMPLETION = $(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d

install: build ## Install coppice and its completions under PREFIX, by default ~/.local
	mkdir -p "$(DESTDIR)$(PREFIX)/bin" "$(BASH_COMPLETION)" "$(ZSH_COMPLETION)" "$(FISH_COMPLETION)"
	install -m 755 bin/coppice "$(DESTDIR)$(PREFIX)/bin/coppice"
	bin/coppice completion bash > "$(BASH_COMPLETION)/coppice"
	bin/coppice completion zsh > "$(ZSH_COMPLETION)/_coppice"
	bin/coppice completion fish > "$(FISH_COMPLETION)/coppice.fish"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH.";; esac

uninstall: ## Remove what install put there
	rm -f "$(DESTDIR)$(PREFIX)/bin/coppice" "$(BASH_COMPLETION)/coppice" "$(ZSH_COMPLETION)/_coppice" "$(FISH_COMPLETION)/coppice.fish"

dist: ## Build a release archive in dist/ for each of PLATFORMS
	go run ./cmd/coppice-dist -version "$(VERSION)" $(PLATFORMS)

# Packaged builds of Kubernetes and etcd save a quarter of an hour. Without them, coppice builds its own.
programs: build ## Prepare the sandbox's programs
	@if [ ! -x "$(TOOLS)/bin/kube-apiserver" ] && command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(TOOLS)" --override-channels --channel conda-forge kubernetes-server=1.34.3 etcd=3.4.16 \
		|| echo "No packaged Kubernetes here, so it is built from source."; \
	fi
	bin/coppice sandbox build

demo: programs ## Run the whole lifecycle in the sandbox
	bin/coppice demo

# A sandbox waits about as much as it works, so a few run side by side. Each takes about 2 GB.
test: programs ## Run the tests that CI runs
	go test -count=1 -p 2 -parallel 3 -timeout 60m ./...

test-all: programs ## Run those and the long ones: every pair of providers, scenarios, random edits and the demo
	COPPICE_E2E_ALL=1 go test -count=1 -p 2 -parallel 3 -timeout 4h ./...

test-short: ## Run the tests that start no control plane
	go test -short ./...

test-install: programs ## Run the demo from a release archive, and from an installed clone of HEAD
	COPPICE_INSTALL=1 go test -count=1 -timeout 60m -v ./test/install

faults: programs ## Cut bootstrap, apply and delete at every write
	COPPICE_FAULTS=all go test -count=1 -timeout 12h -v -run Fault ./test/e2e

fuzz: ## Run every fuzz test, for FUZZTIME each
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' cmd internal test | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$${file%/*}" </dev/null || exit 1; \
	done

# The linter caches findings with their paths, and looks there for nolint comments. So checkouts cannot share a cache.
lint: export GOLANGCI_LINT_CACHE := $(CACHE)/lint-findings$(CURDIR)
lint: ## Run golangci-lint and go vet
	@[ -x "$(LINT)" ] \
		|| { command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix "$(CACHE)/lint-$(LINT_VERSION)" --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION); } \
		|| GOBIN="$(dir $(LINT))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	"$(LINT)" run ./...
	go vet ./...

image: ## Build the image server's container image, and push it to REGISTRY
	go run ./cmd/coppice-image $(IMAGE_FLAGS) $(REGISTRY)

bench-helm: ## Time `coppice template` beside Helm 3 and 4. SYLVA_CORE names a clone of sylva-core
	@[ -n "$(SYLVA_CORE)" ] || { echo "Set SYLVA_CORE to a clone of sylva-core."; exit 1; }
	@for version in $(HELM_VERSIONS); do [ -x "$(CACHE)/helm-$$version/bin/helm" ] \
		|| micromamba create --yes --quiet --prefix "$(CACHE)/helm-$$version" --override-channels --channel conda-forge kubernetes-helm=$$version || exit 1; done
	HELM3="$(CACHE)/helm-$(word 1,$(HELM_VERSIONS))/bin/helm" HELM4="$(CACHE)/helm-$(word 2,$(HELM_VERSIONS))/bin/helm" \
		go test -run '^$$' -bench BesideHelm -benchtime 1x -timeout 60m ./test/sylva

bench: ## Run the benchmarks
	go test -run '^$$' -bench . -p 1 -timeout 60m ./...

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s%s\n", $$1, $$2}' Makefile
