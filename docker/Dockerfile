# From the project's root: docker build -f docker/Dockerfile -t lapse .
# BASE is any Debian 12 or 13 image.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY .ci .ci
RUN .ci/install-packages build
COPY . .
RUN make && strip build/lapse-server build/lapse-lab build/lapse-ctl
# The packages that hold the libraries of the programs, but for those that the server loads itself.
RUN objdump -p build/lapse-server build/lapse-lab build/lapse-ctl | \
    awk '$1 == "NEEDED" { print "*/" $2 }' | \
    xargs dpkg-query --search | cut -d: -f1 | sort -u >build/packages

FROM ${BASE} AS runtime
RUN apt-get update && apt-get install -y --no-install-recommends redis-tools && \
    rm -rf /var/lib/apt/lists/* && \
    useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin lapse && \
    install -d -o lapse -g lapse /data
COPY docker/check-health docker/start-from-seed /usr/local/bin/
WORKDIR /data

# Debian's Redis Sentinel, for the compose file.
FROM runtime AS sentinel
RUN apt-get update && apt-get install -y --no-install-recommends redis-sentinel && \
    rm -rf /var/lib/apt/lists/*
USER 10001:10001
VOLUME /data
ENV HEALTH_PORT=26379
HEALTHCHECK --interval=5s --timeout=3s --start-period=1m CMD ["check-health"]
ENTRYPOINT ["redis-sentinel"]

# Debian's etcd, for the compose file.
FROM runtime AS etcd
RUN apt-get update && apt-get install -y --no-install-recommends etcd-server && \
    rm -rf /var/lib/apt/lists/*
USER 10001:10001
VOLUME /data
ENTRYPOINT ["etcd"]

FROM runtime AS lapse
COPY --from=build /src/build/packages /tmp/packages
RUN apt-get update && \
    xargs apt-get install -y --no-install-recommends libfaketime libcurl4 libmicrohttpd12 \
        ca-certificates </tmp/packages && \
    rm -rf /var/lib/apt/lists/* /tmp/packages
COPY --from=build /src/build/lapse-server /src/build/lapse-lab /src/build/lapse-ctl \
    /usr/local/bin/
# Lua and its libraries are linked statically, so their notices ship with the program.
COPY --from=build /usr/share/doc/liblua5.1-0-dev/copyright /usr/share/doc/lapse/copyright.lua
COPY --from=build /usr/share/doc/lua-cjson-dev/copyright /usr/share/doc/lapse/copyright.lua-cjson
COPY --from=build /usr/share/doc/lua-bitop-dev/copyright /usr/share/doc/lapse/copyright.lua-bitop
COPY docker/lapse.conf /etc/lapse/lapse.conf
USER 10001:10001
VOLUME /data
EXPOSE 6379
ENV HEALTH_PORT=6379
HEALTHCHECK --interval=5s --timeout=3s --start-period=1m CMD ["check-health"]
ENTRYPOINT ["lapse-server", "/etc/lapse/lapse.conf"]
