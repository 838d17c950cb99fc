"""Read all that is set in a running fabric: its drivers' settings, its programs and its modules."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.usage import running_programs
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.facts import loaded_modules
from fabricbench.model.evidence import (
    Attributes,
    Configuration,
    Entry,
    Listing,
    Missing,
    Obstacle,
    Setting,
)


def read_configuration(drivers: Sequence[Driver]) -> Configuration:
    """Return every setting that can be read. A driver that fails keeps those it has yielded."""
    modules = [Entry(name) for name in sorted(loaded_modules())]
    settings: list[Setting] = [
        Listing("program", "", "programs", running_programs()),
        Listing("kernel", "", "kernel modules", modules),
    ]
    missing = []
    for driver in drivers:
        try:
            for setting in _settings_of(driver):
                settings.append(setting)
        except (FabricError, MissingPrerequisite) as error:
            missing.append(Missing(Obstacle.SETTINGS_UNREADABLE, str(error).splitlines()[0]))
    return Configuration(settings, missing)


def _settings_of(driver: Driver) -> Iterator[Setting]:
    """Yield the plain `{"PLACE NAME": text}` settings of a suite's driver, then the typed ones."""
    for key, text in driver.settings().items():
        place, _, name = key.partition(" ")
        yield Attributes("other", place, "", {name: text})
    yield from driver.configuration()
