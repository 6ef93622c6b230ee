"""From event files to the attention report. It needs none of the trainer's libraries."""
