"""The one place where ONNX Runtime is imported, so that its telemetry is always off."""

import os
from pathlib import Path
from typing import Any

# Read once, at the import. Otherwise it writes a device id, and queues events to send.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(network: Path | bytes) -> Any:
    """A network that runs on the calling thread alone."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It is planned for each shape, and shapes seldom repeat.
    options.log_severity_level = 3
    source = str(network.resolve()) if isinstance(network, Path) else network
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
