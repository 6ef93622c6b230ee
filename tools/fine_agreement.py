"""The fine yaw beside FSA-Net's: python tools/fine_agreement.py MODEL_DIR SOURCE...

Each SOURCE is a video, or a folder of photographs; the largest face counts. FSA-Net is no truth,
but a network that learned from many everyday faces. It is averaged over two crops and their mirror
images, and a face on which those four disagree is left out of the comparison.

An estimate is "on a step" if it lies within 1° of a multiple of 15°. An even spread gives 13%.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from scenegaze.config.schema import Config
from scenegaze.fine.density import Estimate
from scenegaze.fine.faces import FaceFinder, middle
from scenegaze.fine.model import FineModel
from scenegaze.fine.predict import Predictor
from scenegaze.sources.opening import open_stored
from scenegaze.vision.crop import window
from scenegaze.vision.runtime import Network

SPANS = 1.2, 1.45  # of FSA-Net's crops, in face heights
STEADY_DEG = 5  # the mean deviation of its four answers


def peer_yaws_deg(halves: list[Network], image: np.ndarray, box: np.ndarray) -> np.ndarray:
    yaws_deg = []
    for span in SPANS:
        crop = window(image, *middle(box), span * box[3] / 64, 64)
        for sign in 1, -1:
            blob = (crop[:, ::sign].transpose(2, 0, 1)[None] - 127.5) / 128
            yaws_deg.append(-sign * np.mean([half(blob)[0, 0] for half in halves]))
    return np.array(yaws_deg)


def judged(predictor: Predictor, source: Path) -> Iterator[tuple[np.ndarray, Estimate | None]]:
    if source.is_dir():
        for path in sorted(source.iterdir()):
            image = cv2.imread(str(path))
            yield image, predictor.picture(image)
    else:
        config = Config(source=str(source))
        rows = list(predictor.video(open_stored(config)))
        for (_, frame), (_, estimate) in zip(open_stored(config), rows, strict=True):
            yield frame, estimate


def main(models: Path, sources: list[Path]) -> None:
    cv2.setNumThreads(1)
    peers = sorted(models.glob("peers/fsanet_*.onnx"))
    halves = [Network(path.read_bytes(), path.name, ["cpu"], 1) for path in peers]
    predictor = Predictor(FaceFinder(models), FineModel.shipped())
    for source in sources:
        count, yaws_deg, gaps_deg = 0, [], []
        for image, estimate in judged(predictor, source):
            count += 1
            if estimate:
                yaws_deg.append(estimate.yaw_deg)
                if face := predictor.finder.find(image):
                    peer_deg = peer_yaws_deg(halves, image, face.box)
                    if np.abs(peer_deg - peer_deg.mean()).mean() <= STEADY_DEG:
                        gaps_deg.append(abs(estimate.yaw_deg - peer_deg.mean()))
        report = f"{source}: a face in {len(yaws_deg)} of {count}"
        if yaws_deg:
            report += (
                f"; {np.mean(np.abs((np.array(yaws_deg) + 7.5) % 15 - 7.5) <= 1):.0%} on a step"
            )
        if gaps_deg:
            report += f"; {np.mean(gaps_deg):.1f}° from FSA-Net on {len(gaps_deg)}"
        print(report)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
