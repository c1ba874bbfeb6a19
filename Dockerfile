# kreg as a CI service. `make image` builds the binary that this copies.
ARG BASE=scratch
FROM ${BASE}

ARG BINARY=bin/linux/kreg
COPY ${BINARY} /kreg
# With no shell to run chown, copying a file is what gives the user a folder.
COPY --chown=65532:65532 LICENSE /var/lib/kreg/

ENV KREG_ADDR=:5001 KREG_DATA_DIR=/var/lib/kreg/data
USER 65532:65532
VOLUME /var/lib/kreg
EXPOSE 5001
HEALTHCHECK --interval=5s --timeout=5s --start-period=10s CMD ["/kreg", "__health"]
ENTRYPOINT ["/kreg"]
CMD ["serve"]
