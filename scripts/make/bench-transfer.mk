.PHONY: bench-transfer

bench-transfer: build bin/peers/crane ## Measure moving a lock's content beside its peers; BENCH_TRANSFER_FLAGS=-h lists the options
	$(GO) run ./bench/transfer -crane bin/peers/crane $(BENCH_TRANSFER_FLAGS)
