.PHONY: bench-load

bench-load: build ## Measure kreg load and kreg build; BENCH_LOAD_FLAGS=-h lists the options
	$(GO) run ./bench/load $(BENCH_LOAD_FLAGS)
