FROM python:3.15.1-slim-trixie

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
WORKDIR /app

COPY requirements/runtime.txt requirements/runtime.txt
RUN pip install --requirement requirements/runtime.txt

COPY pyproject.toml README.md LICENSE ./
COPY shared shared
COPY services services
RUN pip install --no-deps .

# Kernels are compiled for the processor that they run on, so the cache is filled at run time.
# It also holds the files of pending events, so mount a disk there.
ENV STREAMGAUGE_CACHE=/var/cache/streamgauge
RUN install -d -o 10001 -g 10001 /var/cache/streamgauge /var/lib/streamgauge
USER 10001:10001

ENTRYPOINT ["streamgauge"]
CMD ["--help"]
