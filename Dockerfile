# An image whose kernels are compiled, so that a container starts in seconds. docs/operating.md says how to run it.

# numba keys its cache by the processor. These name a family in place of the machine that builds the image.
FROM python:3.11-slim AS base-amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM python:3.11-slim AS base-arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

FROM base-${TARGETARCH}
ARG EXTRAS=serve,report,kafka,redis
ENV NUMBA_CACHE_DIR=/var/cache/streamtemp

# From 0.68 on, numba knows a source file by its content, and not by a time that an image's layers round.
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[${EXTRAS}]" "numba>=0.68"

RUN useradd --uid 1000 streamtemp && install -d -o streamtemp -m 700 /data "${NUMBA_CACHE_DIR}"
USER 1000
WORKDIR /data
RUN python -m streamtemp.precompile

VOLUME /data
EXPOSE 8080
ENTRYPOINT ["streamtemp"]
CMD ["--help"]
