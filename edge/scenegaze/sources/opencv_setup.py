"""OpenCV's settings for a process that reads frames."""

import cv2


def quieten_opencv() -> None:
    """Its errors are reported here instead."""
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved it


def set_up_opencv() -> None:
    cv2.setNumThreads(1)  # on pictures this small, OpenCV's threads cost more than they save
    quieten_opencv()
