"""The page that `train --report` writes."""
