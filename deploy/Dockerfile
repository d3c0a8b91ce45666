# From the top of the checkout:
#
#   docker build -f deploy/Dockerfile -t dwell .
#   docker run --privileged --pid=host --cgroupns=host --network=host -v dwell:/var/lib/dwell \
#       -v /var/lib/docker/containers:/var/lib/docker/containers:ro dwell

FROM debian:12-slim AS build
WORKDIR /src
COPY mk/packages.sh mk/packages.txt mk/
RUN mk/packages.sh install build deb
COPY . .
RUN make deb

FROM debian:12-slim
# The package needs a sysusers, for which apt would pick all of systemd.
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update && \
    apt-get install --yes --no-install-recommends /build/dwell_*.deb ca-certificates \
        libdebuginfod1 systemd-standalone-sysusers && \
    rm -r /var/lib/apt/lists/*
VOLUME /var/lib/dwell
ENTRYPOINT ["dwell"]
CMD ["serve"]
