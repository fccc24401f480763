FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin outwarden

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home outwarden \
    && install -d -o outwarden -g outwarden -m 0700 /var/lib/outwarden
COPY --from=build /src/target/release/outwarden /usr/local/bin/

USER 10001:10001
# Listening beyond loopback needs `server.auth = "tokens"` in the rule file.
ENV OUTWARDEN_RULES=/etc/outwarden/rules.toml \
    OUTWARDEN_STATE_DIR=/var/lib/outwarden \
    OUTWARDEN_LISTEN=0.0.0.0:8877 \
    OUTWARDEN_ADMIN=0.0.0.0:8878
VOLUME /var/lib/outwarden
EXPOSE 8877 8878
HEALTHCHECK CMD ["outwarden", "status"]
ENTRYPOINT ["outwarden"]
CMD ["serve"]
