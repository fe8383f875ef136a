"""Put a copy of derivations/ inside the wheel's package. An editable install reads the folder."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShipDerivations(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version != "editable":
            build_data["force_include"]["derivations"] = "hdsym/_derivations"
