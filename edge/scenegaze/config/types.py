"""Types that the config's tables share. Their marks tell `config.py` how to tidy a value."""

from typing import Annotated

from msgspec import Meta

Name = Annotated[str, Meta(min_length=1, max_length=100)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Point = tuple[Fraction, Fraction]  # of the picture's width and height, from its top left
Megabytes = Annotated[float, Meta(ge=0.01, le=1e7)]
FilePath = Annotated[str, Meta(extra={"path": True})]  # taken from the config's own folder
