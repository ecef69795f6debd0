# From the repository's root: docker build -f deploy/Dockerfile .
# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.12.11-bookworm AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY deadpan deadpan
COPY models models
COPY streams streams
COPY lexicon_updater lexicon_updater
RUN python -m venv /opt/deadpan && /opt/deadpan/bin/pip install --no-cache-dir .
# Fetch spaCy's pipeline now, so that candidates come with Basilisk's evidence.
RUN XDG_CACHE_HOME=/opt/deadpan/cache /opt/deadpan/bin/deadpan lexicon fetch-parser \
    && chmod -R a+rX /opt/deadpan/cache

FROM python:3.12.11-slim-bookworm
COPY --from=build /opt/deadpan /opt/deadpan
RUN useradd --uid 10001 --user-group --create-home --home-dir /data deadpan
ENV PATH=/opt/deadpan/bin:$PATH \
    XDG_CACHE_HOME=/opt/deadpan/cache \
    DEADPAN_DATA_DIR=/data \
    DEADPAN_HOST=0.0.0.0 \
    DEADPAN_PORT=8400
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8400
ENTRYPOINT ["deadpan"]
CMD ["--help"]
