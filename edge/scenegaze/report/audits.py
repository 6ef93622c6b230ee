"""What the page says of accuracy: each camera's audit, or that there was none."""

from collections.abc import Sequence
from html import escape

from scenegaze.base.errors import require
from scenegaze.formats.audit_result import AuditResult, Finding
from scenegaze.report.tally import Camera, Site
from scenegaze.report.wording import counted, days_text, listed

_UNDERCOUNT = "Brief glances are undercounted, so some watchers are missed."


def require_known_cameras(audits: Sequence[AuditResult], sites: Sequence[Site]) -> None:
    known = [(site.name, camera.name) for site in sites for camera in site.cameras]
    for audit in audits:
        require(
            (audit.site, audit.camera) in known,
            f"an audit is of the camera {audit.camera!r} at the site {audit.site!r}, which is not "
            f"in these events (they have {known[0][1]!r} at {known[0][0]!r}); audit with the "
            "config that made them",
        )


def _finding(finding: Finding | None, meaning: str, form: str) -> str:
    if finding is None:
        return f"<div><dt>{meaning}</dt><dd><small>Too few answers to tell</small></dd></div>"
    value, low, high = map(form.format, (finding.value, finding.low, finding.high))
    detail = f"{low} to {high}, from {counted(finding.answers, 'answer')}"
    return f"<div><dt>{meaning}</dt><dd>{value}<small>{detail}</small></dd></div>"


def _audit(audit: AuditResult, camera: Camera, named: bool) -> str:
    text = f"{camera.name} was audited" if named else "Audited"
    text += f" on {days_text(audit.date, audit.date)}, against a random sample of its footage."
    bundles = {part.counting.bundle for part in camera.whole.parts if part.figures.judged}
    if bundles - {audit.bundle}:
        some = "Some of these" if audit.bundle in bundles else "These"
        text += f" {some} figures come from another bundle, for which the audit may not hold."
    if audit.recall is None:
        text += f" {_UNDERCOUNT}"
    findings = (
        _finding(audit.precision, "Counted watchers who really looked", "{:.0%}"),
        _finding(audit.recall, "Real watchers who were counted", "{:.0%}"),
        _finding(audit.found, "People in view who were found", "{:.0%}"),
        _finding(audit.direction_error_deg, "Mean error of head direction", "{:.0f}°"),
    )
    return f'<p>{escape(text)}</p><dl class="findings">{"".join(findings)}</dl>'


def accuracy(site: Site, audits: Sequence[AuditResult]) -> str:
    """HTML. Of a camera's audits, the newest is shown."""
    own = sorted((audit for audit in audits if audit.site == site.name), key=lambda a: a.date)
    newest = {audit.camera: audit for audit in own}
    parts = [
        _audit(newest[camera.name], camera, len(site.cameras) > 1)
        for camera in site.cameras
        if camera.name in newest
    ]
    if unaudited := [camera.name for camera in site.cameras if camera.name not in newest]:
        where = f"of {listed(unaudited)}" if newest else "here"
        text = f"There was no audit {where}, so the accuracy is not known. {_UNDERCOUNT}"
        parts.append(f"<p>{escape(text)}</p>")
    return "".join(parts)
