"""Everything about a person that does not depend on the target pose, computed once."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from shature.compositing.background import Background
from shature.structures.person import Person
from shature.warping.attribute_transfer import Outfit, make_outfit, transfer_attributes
from shature.warping.extraction.model import ArticulatedModel, extract_parts


class PreparedSource:
    """It holds no reference to the `Person`, so that a weak cache keyed on it can release both."""

    def __init__(self, person: Person, *, with_background: bool) -> None:
        """Part extraction keeps only one core busy, so a background that will be needed is inpainted beside it."""
        with ThreadPoolExecutor(1) as executor:
            background = executor.submit(Background, person) if with_background else None
            self.model = extract_parts(person)
        self.background = background.result() if background else None
        self._own_outfit = make_outfit(self.model)
        self._latest: tuple[Mapping[str, ArticulatedModel], Outfit] = {}, self._own_outfit

    def get_outfit(self, references: Mapping[str, ArticulatedModel]) -> Outfit:
        """Return the layers with the attributes of `references`. A drag asks for the latest again and again."""
        latest_references, outfit = self._latest
        if latest_references != references:
            outfit = transfer_attributes(self.model, self._own_outfit, references) if references else self._own_outfit
            self._latest = dict(references), outfit
        return outfit
