# From the repository's root: docker build -f packaging/Dockerfile -t bartizan .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p bartizan && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/bartizan /usr/local/bin/bartizan
COPY --from=build --chown=nonroot:nonroot /data /data
ENV XDG_DATA_HOME=/data
VOLUME /data
EXPOSE 8480
ENTRYPOINT ["/usr/local/bin/bartizan"]
CMD ["demo", "--listen", "0.0.0.0:8480"]
