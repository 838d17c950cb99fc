"""All that is set in a build: what its drivers read, its programs and its kernel's modules."""

from collections.abc import Iterator, Sequence

from fabricbench.agent.driver import Driver
from fabricbench.agent.usage import running_programs
from fabricbench.errors import FabricError, MissingPrerequisite
from fabricbench.host.facts import loaded_modules
from fabricbench.model.evidence import Attributes, Configuration, Entry, Listing, Setting


def read_configuration(drivers: Sequence[Driver]) -> Configuration:
    modules = [Entry(name) for name in sorted(loaded_modules())]
    found = Configuration(
        [
            Listing("program", "", "programs", running_programs()),
            Listing("kernel", "", "kernel modules", modules),
        ]
    )
    for driver in drivers:
        try:
            for setting in _settings_of(driver):
                found.settings.append(setting)
        except (FabricError, MissingPrerequisite) as error:
            found.missing.append(f"Some settings were not read: {str(error).splitlines()[0]}")
    return found


def _settings_of(driver: Driver) -> Iterator[Setting]:
    for key, text in driver.settings().items():
        place, _, name = key.partition(" ")
        yield Attributes("other", place, "", {name: text})
    yield from driver.configuration()
