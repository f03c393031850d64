"""Runs the two models that RapidOCR bundles: one finds lines of text, the other spells them."""

import math
import os
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.utils.process_img import get_rotate_crop_image

from deskmate.plugin import DeskmateError

Pixels = NDArray[Any]
Corners = NDArray[np.float32]
"""Of a line, clockwise from its top left."""

_THREADS = 2
_SEARCHED_PIXELS = 1_200_000  # Lines can be found in a coarser picture than they can be spelt from.
_LINE_HEIGHT = 48
_LINE_WIDTHS = 160, 4800


class Letter(NamedTuple):
    text: str
    place: float
    """From 0 at the line's left end to 1 at its right."""
    confidence: float


@cache
def _model(task: str) -> Any:
    # RapidOCR's own pipeline logs, downloads any model that it misses, and does not tell where each letter is.
    found = sorted(str(path) for path in (files("rapidocr") / "models").iterdir() if f"_{task}_" in path.name)
    if not found:
        raise DeskmateError("the models for OCR are missing; install rapidocr again")
    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = min(_THREADS, os.cpu_count() or 1), 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # No two lines are equally long.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(found[-1], options, providers=["CPUExecutionProvider"])


@cache
def _alphabet() -> list[str]:
    return ["", *_model("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


def _run(task: str, picture: Pixels) -> Pixels:
    model = _model(task)
    batch = (picture.astype(np.float32) / 127.5 - 1).transpose(2, 0, 1)[np.newaxis]
    result: Pixels = model.run(None, {model.get_inputs()[0].name: batch})[0]
    return result


def find_lines(picture: Pixels) -> list[Corners]:
    height, width = picture.shape[:2]
    scale = min(math.sqrt(_SEARCHED_PIXELS / (width * height)), 1)
    size = max(round(width * scale / 32), 1) * 32, max(round(height * scale / 32), 1) * 32
    likelihood = _run("det", cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
    outline = DBPostProcess(thresh=0.3, box_thresh=0.5, max_candidates=1000, unclip_ratio=1.6, use_dilation=True)
    return [np.asarray(corners, np.float32) for corners in outline(likelihood, (height, width))[0]]


def spell(picture: Pixels, corners: Corners) -> list[Letter]:
    line = get_rotate_crop_image(picture, corners)
    narrowest, widest = _LINE_WIDTHS
    width = min(math.ceil(_LINE_HEIGHT * line.shape[1] / line.shape[0]), widest)
    padded = np.full((_LINE_HEIGHT, max(width, narrowest), 3), 127, np.uint8)
    padded[:, :width] = cv2.resize(line, (width, _LINE_HEIGHT))
    steps = _run("rec", padded)[0]
    best = steps.argmax(axis=1)
    stride = padded.shape[1] / len(steps) / width
    return [
        Letter(_alphabet()[code], min((step + 0.5) * stride, 1), float(steps[step, code]))
        for step, code in enumerate(best)
        if code and (step == 0 or code != best[step - 1])
    ]
