FROM python:3.11-slim AS build
# Extras of the package, separated by commas.
ARG EXTRAS=boosting
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/texcost \
    && /opt/texcost/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
# LightGBM's wheel needs the system's OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --home-dir /data --no-create-home texcost \
    && install -d -m 700 -o texcost -g texcost /data /var/cache/texcost
COPY --from=build /opt/texcost /opt/texcost
ENV PATH=/opt/texcost/bin:$PATH NUMBA_CACHE_DIR=/var/cache/texcost TEXCOST_DATA_DIR=/data
USER 10001
WORKDIR /data
# The machine code suits the building host's CPU. On another kind, the first start adds its own to the cache.
RUN python -c "from texcost.model import warm_up; warm_up.for_prediction(); warm_up.for_training()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["texcost"]
CMD ["serve", "--host", "0.0.0.0"]
