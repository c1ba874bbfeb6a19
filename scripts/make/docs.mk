.PHONY: docs

docs: ## Write docs/commands.md from the commands' help
	$(GO) test -count=1 ./internal/cli -run TestReferenceIsCurrent -write-reference
