"""`scenegaze audit`: a local page whose questions measure the accuracy at one site."""

# How many are asked about. At 3 s for a head and 10 s for a clip, the frames get the last two of
# ten minutes.
HEADS, CLIPS = 60, 30
