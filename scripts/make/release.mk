GORELEASER ?= goreleaser

.PHONY: release-snapshot release

release-snapshot: ## Build the release archives into dist/, and publish nothing
	$(GORELEASER) release --snapshot --clean

release: ## Build the archives of the checked-out tag, and upload them as a draft release
	$(GORELEASER) release --clean
