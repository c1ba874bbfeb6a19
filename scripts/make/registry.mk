# The peers are installed by version, so that go.mod need not carry their dependencies.
PEERS := bin/peers
CONFORMANCE_VERSION := v0.0.0-20260831232431-97274622c111
BENCHFLAGS ?=
FUZZTIME ?= 20s

.PHONY: conformance bench fuzz

$(PEERS)/conformance:
	GOBIN='$(abspath $(PEERS))' $(GO) install github.com/opencontainers/distribution-spec/conformance@$(CONFORMANCE_VERSION)

$(PEERS)/registry:
	GOBIN='$(abspath $(PEERS))' $(GO) install github.com/distribution/distribution/v3/cmd/registry@v3.1.3

$(PEERS)/crane:
	GOBIN='$(abspath $(PEERS))' $(GO) install github.com/google/go-containerregistry/cmd/crane@v0.22.1

conformance: $(PEERS)/conformance ## Run the OCI distribution conformance program against the registry
	KREG_CONFORMANCE='$(abspath $<)' $(GO) test -tags conformance -count=1 -v -run '^TestConformance$$' ./registry

bench: build $(PEERS)/registry $(PEERS)/crane ## Measure the registry beside distribution, crane and a bare server
	$(GO) run ./bench -kreg bin/kreg -stock $(PEERS)/registry -crane $(PEERS)/crane $(BENCHFLAGS)

fuzz: ## Fuzz the registry's parsers
	$(GO) test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzNames ./internal/server/store
	$(GO) test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzParseManifest ./internal/server/store
	$(GO) test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzRoute ./internal/server/oci
	$(GO) test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzChunkRange ./internal/server/oci
