# Untried: no container engine has built this file. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t dawnchorus .
#
# The image holds BirdNET's weights, whose licence is non-commercial.
FROM python:3.14-slim

WORKDIR /opt/dawnchorus
COPY pyproject.toml constraints.txt README.md ./
COPY cli cli
COPY core core
COPY flows flows
COPY models models
COPY review review
COPY sql sql
COPY tasks tasks
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend cpu --constraint constraints.txt ".[dask]" \
    && install -d -m 1777 /home/dawnchorus

# Any user can run it, so that the survey's files belong to whoever owns the directory on the host.
ENV HOME=/home/dawnchorus USER=dawnchorus NUMBA_CACHE_DIR=/home/dawnchorus/numba
USER 1000:1000
WORKDIR /home/dawnchorus
ENTRYPOINT ["dawnchorus"]
