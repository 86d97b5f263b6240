FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt ./
COPY engine engine
COPY service service
RUN python -m venv /opt/softedge \
    && /opt/softedge/bin/pip install --no-cache-dir --constraint constraints.txt ".[dask,otel,postgres]"
# Kernels for the common processors of this architecture, so that a container answers at once.
RUN /opt/softedge/bin/python -m softedge_engine.precompile

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data softedge \
    && install --directory --owner softedge --group softedge /data
COPY --from=build /opt/softedge /opt/softedge
# On any other processor the first start compiles the kernels, and the volume keeps them.
ENV PATH=/opt/softedge/bin:$PATH \
    SOFTEDGE_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/data/cache \
    MPLCONFIGDIR=/data/cache/matplotlib
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready', timeout=4)"]
# It refuses to start without SOFTEDGE_API_KEYS, SOFTEDGE_KEYS_FILE or SOFTEDGE_OPEN=true.
CMD ["softedge", "serve", "--host", "0.0.0.0"]
