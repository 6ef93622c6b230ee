"""`scenegaze run`: the loop that joins a source, the pipeline and the sinks, and keeps it up."""
