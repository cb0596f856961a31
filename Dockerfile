FROM golang:1.26-bookworm AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /built/tallyline ./cmd/tallyline \
 && CGO_ENABLED=0 go build -trimpath -o /built/tallyline-worker ./cmd/tallyline

# tallyline has DuckDB, for the local warehouse. tallyline-worker is static, for --worker_binary.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tzdata && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home tallyline
COPY --from=build /built/ /usr/local/bin/
COPY scripts/deployment/nightly /usr/local/bin/tallyline-nightly
USER tallyline
WORKDIR /home/tallyline
ENTRYPOINT ["tallyline"]
