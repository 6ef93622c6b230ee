"""`scenegaze setup`: a local page on which to draw targets, zones and masks."""
