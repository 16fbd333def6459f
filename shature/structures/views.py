"""A person in more than one photo."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from shature.structures.person import Person

MAX_VIEW_COUNT = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiViewPerson(Person):
    """The inherited fields are those of `primary`, whose photo gives the frame and the background."""

    primary: Person
    views: tuple[Person, ...]


def list_views(person: Person) -> tuple[Person, ...]:
    """Return a single-view `Person` for each photo of `person`, the primary one first."""
    return (person.primary, *person.views) if isinstance(person, MultiViewPerson) else (person,)


def combine_views(views: Sequence[Person]) -> Person:
    """Return one person from the single-view `views`: the inverse of `list_views`."""
    primary, *others = views
    if not others:
        return primary
    values = {field.name: getattr(primary, field.name) for field in fields(Person)}
    return MultiViewPerson(**values, primary=primary, views=tuple(others))
