# Contributors and CI run the same targets. `make help` lists them.

GO ?= go
GOLANGCI_LINT ?= golangci-lint
TESTFLAGS ?=
CLUSTER ?= kind

.DEFAULT_GOAL := build
.PHONY: build test lint vet cross released e2e e2e-full e2e-binaries e2e-short kind-bootstrap kind-teardown help

build: ## Build bin/kreg
	$(GO) build -o bin/ .

test: ## Run the tests that need only Go
	$(GO) test $(TESTFLAGS) ./...

# Cached findings hold absolute paths. Shared between checkouts, they name files that are gone, whose nolint
# directives can then not be read.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

lint: ## Run golangci-lint on all code
	$(GOLANGCI_LINT) run ./...

vet: ## Run go vet on all code
	$(GO) vet -tags e2e,conformance ./...

# These binaries are thrown away, so optimising them would only cost time.
CROSSFLAGS := -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null

cross: ## Check that kreg compiles for macOS and Windows
	GOOS=darwin GOARCH=arm64 $(GO) build $(CROSSFLAGS) .
	GOOS=windows GOARCH=amd64 $(GO) build $(CROSSFLAGS) .

# The node images of the e2e tests. Empty means kind's default. The old one must hold containerd 1.6.
export KREG_E2E_NODE_IMAGE ?=
export KREG_E2E_OLD_NODE_IMAGE ?= kindest/node:v1.26.3

# The commit whose formats are version 1. An e2e test upgrades from it.
FIRST_RELEASE := 0010f92
export KREG_E2E_RELEASED ?= $(CURDIR)/bin/kreg-$(FIRST_RELEASE)

released: ## Build the first release from git's history, for the e2e test that upgrades from it
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && \
	git clone --quiet --shared --no-checkout . "$$source" && \
	git -C "$$source" checkout --quiet $(FIRST_RELEASE) && \
	$(GO) build -C "$$source" -ldflags='-s -w' -o '$(KREG_E2E_RELEASED)' .

e2e: ## Run the end-to-end tests, which need Docker or podman, kind and kubectl
	$(GO) test -tags e2e -count=1 -timeout 45m -v $(TESTFLAGS) ./e2e/

e2e-full: ## Run them together with the slowest cases
	KREG_E2E_FULL=1 $(GO) test -tags e2e -count=1 -timeout 90m -v $(TESTFLAGS) ./e2e/

# e2e-short compiles nothing, so that another user, or a machine without Go, can run it.
E2E_BIN ?= bin/e2e
E2E_SHORT_TESTS := MainJob|Load.*|Build.*|RunDocker.*
# More tests for e2e-short, as a pattern without the prefix Test.
E2E_ALSO ?=

e2e-binaries: ## Build kreg and the end-to-end tests into E2E_BIN, for e2e-short
	$(GO) build -ldflags='-s -w' -o '$(E2E_BIN)/' . ./e2e/testprog
	$(GO) test -c -tags e2e -o '$(E2E_BIN)/' ./e2e/

e2e-short: ## Run the main job, load, build and a run's Docker commands, from what e2e-binaries built
	cd '$(E2E_BIN)' && KREG_E2E_BINARY="$$PWD/kreg" KREG_E2E_TESTPROG="$$PWD/testprog" KREG_E2E_OLD_NODE_IMAGE= \
	./e2e.test -test.v -test.short -test.timeout 20m -test.run '^Test($(E2E_SHORT_TESTS)|$(E2E_ALSO))$$'

kind-bootstrap: build ## Start the registry and a wired kind cluster
	bin/kreg cluster create --name '$(CLUSTER)'

kind-teardown: build ## Delete that cluster and stop the registry, keeping its images
	bin/kreg cluster delete --name '$(CLUSTER)'
	bin/kreg down

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

include $(wildcard scripts/make/*.mk)
