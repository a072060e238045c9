"""The Live tab."""

import qt
from slicer.i18n import tr as _

from CineMotionPredictLib.scene.live import LIVE_CHART, Follower
from CineMotionPredictLib.sections.lamps import AMBER, GREY, showLamp, trustState
from CineMotionPredictLib.sections.section import Section
from CineMotionPredictLib.views import showInViews

_TICK_MS = 100


class LiveSection(Section):
    def connect(self) -> None:
        self.follower: Follower | None = None
        self._timer = qt.QTimer()
        self._timer.interval = _TICK_MS
        self._timer.timeout.connect(self._tick)
        self.on(self.ui.followButton, self._startOrStop)

    def refresh(self) -> None:
        ui, follower = self.ui, self.follower
        if follower and not (follower.source.GetScene() and follower.transform.GetScene()):
            self.forget()
            self.panel.status.inform(_("Stopped following, because a node was removed from the scene."))
        following = self.follower is not None
        ui.followButton.text = _("Stop") if following else _("Start following")
        ui.followButton.enabled = following or self.parameters.liveSource is not None
        ui.liveSourceBox.enabled = ui.liveModelBox.enabled = ui.liveHorizonBox.enabled = not following
        ui.liveLamp.visible = ui.liveLabel.visible = following

    def forget(self) -> None:
        self._timer.stop()
        if self.follower:
            self.follower.stop()
        self.follower = None

    def _startOrStop(self) -> None:
        chosen = self.parameters
        self.panel.status.clear()
        if self.follower:
            self.forget()
        else:
            self.follower = self.logic.follow(chosen.liveSource, chosen.liveModel, chosen.liveHorizonMs, self.modelFile)
            showInViews(None, lowerChart=self.results.find(LIVE_CHART))
            self._timer.start()
            self._tick()
        self.refresh()

    def _tick(self) -> None:
        assert self.follower
        self.follower.tick()
        ui, latest = self.ui, self.follower.latest
        if latest is None:
            showLamp(ui.liveLamp, _("Waiting for samples"), GREY)
            ui.liveLabel.text = ""
            return
        showLamp(
            ui.liveLamp,
            *((_("No samples: do not trust"), AMBER) if self.follower.silent else trustState(latest.irregular)),
        )
        ui.liveLabel.text = _("Forecast {mm:.1f} mm (90 % interval {low:.1f} to {high:.1f}), at {rate:.3g} Hz.").format(
            mm=latest.si_mm[0], low=latest.low_mm[0], high=latest.high_mm[0], rate=self.follower.rate_hz
        )
