"""The base layer: storage, audio, settings, taxonomy and errors."""

import os

# ONNX Runtime and Prefect read these when they are imported. Every other package imports `core` first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")
