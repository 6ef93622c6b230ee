"""Rebuilds the shipped fine model: python tools/fine_model.py [SHARED]

SHARED (default ../shared) holds data/pointing04/labels.csv and models/yunet_n_dynamic.onnx.
"""

import sys
from pathlib import Path

from scenegaze.cli.main import main
from scenegaze.fine.model import SHIPPED

CREDIT = (
    "Pointing'04 head pose database, INRIA: N. Gourier, D. Hall and J. L. Crowley, Estimating Face "
    "Orientation from Robust Detection of Salient Facial Features, Pointing 2004, ICPR workshop"
)

if __name__ == "__main__":
    shared = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared")
    flags = ["--out", SHIPPED, "--model-dir", shared / "models", "--credit", CREDIT]
    sys.exit(main(["fine", "train", *map(str, [shared / "data/pointing04/labels.csv", *flags])]))
