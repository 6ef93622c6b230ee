"""The config's tables for finding people, judging their heads and recording them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from scenegaze.base.errors import require
from scenegaze.config.types import FilePath, Megabytes

Layout = Literal["yolox", "yolov5", "yolov8", "yolov10"]
Provider = Literal["tensorrt", "cuda", "cpu"]


class OnnxConfig(Struct, frozen=True):
    """With no `model`, the pinned YOLOX-nano."""

    model: FilePath | None = None
    layout: Layout | None = None  # not used: the shape of the model's output tells it
    class_id: Annotated[int, Meta(ge=0)] = 0
    finds: Literal["person", "head"] = "person"
    providers: Annotated[tuple[Provider, ...], Meta(min_length=1)] = ("cuda", "cpu")

    def __post_init__(self) -> None:
        described = self.layout or self.class_id or self.finds != "person"
        require(
            self.model or not described,
            "layout, class_id and finds describe a model; set model too",
        )


class RecordConfig(Struct, frozen=True):
    enabled: bool = False
    frames: bool = False
    max_mb: Megabytes = 1000.0
    keep_days: Annotated[float, Meta(gt=0, le=36500)] | None = None


class FineConfig(Struct, frozen=True):
    enabled: bool = True
    budget_ms: Annotated[float, Meta(gt=0, le=1000)] = 5.0
    min_face_px: Annotated[float, Meta(ge=16, le=8192)] = 24.0
    full: bool = False


class KeypointsConfig(Struct, frozen=True):
    """With no `model`, the pinned MoveNet. `calls_per_s` counts seconds of footage."""

    model: FilePath | None = None
    calls_per_s: Annotated[float, Meta(ge=0, le=1000)] = 10.0
