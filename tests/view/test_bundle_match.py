import pytest

from posts import view_of
from scenegaze.base.errors import ScenegazeError
from scenegaze.view.bundle_match import CameraFacts, Evidence, require_match
from scenegaze.view.saved import KnownView

OWN, OTHER = view_of(1, "door"), view_of(2, "door")


@pytest.mark.parametrize(
    ("camera", "evidence"),
    [
        (CameraFacts(), Evidence.NONE),
        (CameraFacts("door", size=(640, 480)), Evidence.NAME),
        (CameraFacts(present=OWN, known=KnownView([OTHER])), Evidence.VIEW),
        (CameraFacts(present=OTHER, known=KnownView([OWN])), Evidence.VIEW),
    ],
)
def test_a_bundle_fits_on_the_best_evidence(camera, evidence):
    assert require_match(OWN, camera) is evidence


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        (CameraFacts("till", OWN), "camera 'door', not 'till'"),
        (CameraFacts(size=(640, 360)), "320x240, and these are 640x360"),
        (CameraFacts(present=OTHER), "another view"),
        (CameraFacts(known=KnownView([OTHER])), "another view"),
    ],
)
def test_a_bundle_that_does_not_fit_is_refused_with_the_cause(camera, cause):
    with pytest.raises(ScenegazeError, match=cause):
        require_match(OWN, camera)


def test_a_bundle_that_the_user_has_allowed_fits_though_its_view_differs():
    known = KnownView([OTHER])
    known.adopt(OWN)
    assert require_match(OWN, CameraFacts(present=OTHER, known=known)) is Evidence.NONE
