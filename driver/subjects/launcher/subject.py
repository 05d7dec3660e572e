"""A launcher as a subject."""

from dataclasses import dataclass

from ...source.launcher import LauncherSource
from ...source.launchers import find_launcher
from ..called.discovery import Discovered, discover
from ..called.subject import CalledSubject
from .trials import LauncherTrials


@dataclass(frozen=True)
class LauncherSubject(CalledSubject):
    def _discover(self) -> Discovered:
        launcher = find_launcher(self.file)
        assert launcher
        source = LauncherSource(self.file, launcher, self.operator, self.target.compiled_for)
        return discover(LauncherTrials(source, self.target))
