# The CLI with embedded Spark, which also serves as Spark's master and workers. From the
# repository's root:
#   docker build -f docker/Dockerfile -t eges .
#   docker run --rm -v "$PWD:/data" eges run eges.toml
# --target airflow adds Airflow, and --build-arg EXTRAS="[gpu]" adds CUDA.
FROM python:3.11-slim-bookworm AS base
ARG EXTRAS=""
# The owner of the mounted data. Hadoop needs a name for it, so it is set here and not at run time.
ARG USER_ID=1000

RUN apt-get update \
    && apt-get install -y --no-install-recommends curl openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid "${USER_ID}" eges

RUN --mount=target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}"

ENV NUMBA_CACHE_DIR=/tmp/numba
WORKDIR /data


FROM base AS airflow
RUN --mount=target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[airflow,postgres]"
COPY --chmod=755 docker/prepare-airflow /usr/local/bin/

USER eges
ENV AIRFLOW_HOME=/home/eges/airflow
# A new volume takes this folder's owner and mode.
RUN mkdir --mode=700 "${AIRFLOW_HOME}"
CMD ["airflow", "--help"]


FROM base AS cli
USER eges
ENTRYPOINT ["eges"]
CMD ["--help"]
