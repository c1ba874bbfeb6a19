.PHONY: bench-startup

bench-startup: build ## Measure kreg up and kreg cluster create; BENCH_STARTUP_FLAGS=-h lists the options
	$(GO) run ./bench/startup $(BENCH_STARTUP_FLAGS)
