"""What a rule and its fallbacks need to be given."""

from typing import ClassVar, Protocol

from combiners.profiles.labelled import check_profile
from combiners.profiles.profile import LEVELS, Level, Profile
from treesearch.core.errors import DataError, MethodError, check_choice


class Declaring(Protocol):
    """What a `Rule` says about itself."""

    consumes: ClassVar[Level]

    @property
    def kind(self) -> str: ...
    @property
    def ties(self) -> str: ...
    @property
    def fallback(self) -> "Declaring | None": ...


def with_fallbacks(first: Declaring) -> list[Declaring]:
    return [first, *(with_fallbacks(first.fallback) if first.fallback else ())]


def needs_truth(first: Declaring) -> bool:
    return any(
        part.kind not in ("fixed", "unsupervised") or part.ties == "prior"
        for part in with_fallbacks(first)
    )


def needs_rows(first: Declaring) -> bool:
    """Whether it learns anything, from y or from the members' outputs alone."""
    return needs_truth(first) or any(part.kind != "fixed" for part in with_fallbacks(first))


def level_of(first: Declaring) -> Level:
    """The richest kind of output that the rule or a fallback consumes."""
    return max((part.consumes for part in with_fallbacks(first)), key=LEVELS.index)


def check_input(first: Declaring, profile: Profile) -> None:
    check_profile(profile, first)
    for part in with_fallbacks(first):
        check_choice(f"{part}.consumes", part.consumes, LEVELS)
        if part.consumes == "supports" and profile.holds != "supports":
            raise MethodError(
                f"{part} needs supports, but the profile holds {profile.holds}; use "
                "Profile.from_supports, or a rule such as 'plurality' or 'borda'"
            )
        if part.kind == "dynamic" and profile.X is None:
            raise DataError(f"{part} needs the rows' features; give X= when making the profile")
