# The CLI with embedded Spark. From the repository's root:
#   docker build -f docker/Dockerfile -t eges .
#   docker run --rm -v "$PWD:/data" eges run eges.toml
# EXTRAS="[gpu]" adds CUDA, and EXTRAS="[airflow]" adds Airflow.
FROM python:3.11-slim-bookworm
ARG EXTRAS=""

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}" \
    && rm -rf /source \
    && useradd --create-home --uid 1000 eges

USER eges
ENV NUMBA_CACHE_DIR=/tmp/numba
WORKDIR /data
ENTRYPOINT ["eges"]
CMD ["--help"]
