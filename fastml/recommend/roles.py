"""Tells which columns of a table are the user, the item, the rating and the time."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

ROLES = ("user", "item", "rating", "time")
# Columns with two of a role's sure names cannot be told apart. A vague name counts only alone.
SURE = {
    "user": "user uid customer cust client member visitor reviewer buyer shopper account person "
    "listener player reader viewer critic profile rater 用户 客户 顾客 会员",
    "item": "item iid movie film product book isbn asin sku stockcode article song track artist "
    "game anime joke business place video show course recipe app 商品 物品 电影 产品",
    "rating": r"r .*rating .*score .*star overall grade vote 评分 分数",
    "time": "timestamp ts unixreviewtime 时间戳",
}
COUNTS = (
    r".*quantity .*qty .*(?<!dis)(?<!ac)count .*plays listens .*clicks views purchases units n "
    "weight hours playtime 数量 次数"
)
VAGUE = {
    "user": "email name u",
    "item": "title parentasin i",
    "rating": "rate value amount",
    "time": r".*(timestamp|time|date|edat|edon|时间|日期)(ms|utc)? day",
}
ID_ENDING = re.compile(r"(?<=.)(ids?|no|nr|number|code|key|idx|index|uuid|编号|号)$")
NAME_ENDING = re.compile(r"(?<=.)(name|title|名称|名)$")
NO_RATING = re.compile(r"^(id|index.*|row|unnamed\d*|total|)$|price|cost|year")
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?|true|false", re.IGNORECASE)
UNIX_TIME = re.compile(r"\d{9,}(\.\d*)?|(19|20)\d\d[01]\d[0-3]\d")
DATE = re.compile(r"\w[-/.]\w+[-/.]\d|\d:\d\d|\D(19|20)\d\d\b|^(19|20)\d\d[^\d.]")

Choice = str | int | bool | None


class Roles(NamedTuple):
    """Each role's column, and the policy for repeats that the rating column's name suggests."""

    user: int
    item: int
    rating: int | None
    time: int | None
    policy: str | None

    @classmethod
    def of(cls, found: Mapping[str, Any], policy: str | None) -> "Roles":
        """Take the columns from a mapping."""
        return cls(found["user"], found["item"], found["rating"], found["time"], policy)

    def names(self, names: Sequence[Any]) -> dict[str, str]:
        """Return the name of each role's column."""
        return {
            role: str(names[i]) for role, i in zip(ROLES, self[:4], strict=True) if i is not None
        }


class Found(NamedTuple):
    """What `Ratings` takes from a table, and the names of the columns that it came from."""

    users: Any
    items: Any
    values: Any
    times: Any = None
    policy: str | None = None
    names: dict[str, str] | None = None


def plain(name: Any) -> str:
    """Return a name without its case, its punctuation, a unit in brackets or RecBole's `:type`."""
    name = re.sub(r":(token|float)$|\(.*\)|\[.*\]", "", str(name).casefold())
    return re.sub(r"[\W_]", "", name)


def _is_among(name: str, names: str) -> bool:
    return bool(re.fullmatch(f"(?:{'|'.join(names.split())})s?", name))


class Fit(NamedTuple):
    """How a name fits a role. Of one stem's columns, such as movieId and movie_title, the lowest
    rank is taken."""

    is_vague: bool
    stem: str
    rank: int


def fit_of(role: str, name: Any) -> Fit | None:
    """Return how a column's name fits a role, if it does."""
    return _fit_of(role, str(name))


@lru_cache(1024)
def _fit_of(role: str, name: str) -> Fit | None:
    name = plain(name)
    stems = [(name, 1)]
    if role in ("user", "item"):
        stems = [(ID_ENDING.sub("", name), 0), (NAME_ENDING.sub("", name), 2)]
        stems = [(name, 1), *(own for own in stems if own[0] != name)]
    sure = SURE[role] + f" {COUNTS}" * (role == "rating")
    fits = (
        Fit(names is not sure, stem, rank)
        for names in (sure, VAGUE[role])
        for stem, rank in stems
        if _is_among(stem, names)
    )
    return next(fits, None)


def are_numbers(cells: Sequence[str]) -> bool:
    """Tell whether most of a column's first cells are numbers, or true and false."""
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def are_times(cells: Sequence[str]) -> bool:
    """Tell whether most of them are dates or Unix times."""
    return 2 * sum(bool(UNIX_TIME.fullmatch(cell) or DATE.search(cell)) for cell in cells) > len(
        cells
    )


def _position(names: Sequence[Any], role: str, choice: str | int) -> int:
    matches = [i for i, name in enumerate(names) if name == choice]
    if isinstance(choice, str):
        matches = matches or [
            i for i, name in enumerate(names) if plain(name) == plain(choice) != ""
        ]
    if not matches and str(choice).isdecimal() and int(choice) < len(names):
        return int(choice)
    if len(matches) != 1:
        fault = f"{len(matches)} columns are" if matches else "no column is"
        raise ValueError(
            f"{fault} called {choice!r}, for {role}=; the columns are {list(names)!s:.300}"
        )
    return matches[0]


def chosen_columns(names: Sequence[Any], choices: Sequence[Choice]) -> dict[str, int | None]:
    """Return the columns that the user has chosen, and None for those turned off."""
    found: dict[str, int | None] = {}
    for role, choice in zip(ROLES, choices, strict=True):
        if choice is True or (choice is False and role in ("user", "item")):
            raise ValueError(f"{role} must be a column's name or position, not {choice}")
        if choice is not None:
            found[role] = None if choice is False else _position(names, role, choice)
            if found[role] is not None and list(found.values()).count(found[role]) > 1:
                raise ValueError(f"the column {choice!r} cannot have two roles")
    return found


def candidates(role: str, names: Sequence[Any], taken: Sequence[int | None] = ()) -> list[int]:
    """Return the free columns whose names fit a role best."""
    fits = {
        i: fit for i, name in enumerate(names) if i not in taken and (fit := fit_of(role, name))
    }
    fits = {i: fit for i, fit in fits.items() if not fit.is_vague} or fits
    if len({fit.stem for fit in fits.values()}) > 1:
        return list(fits)
    return [i for i, fit in fits.items() if fit == min(fits.values())]


def roles_by_name(
    names: Sequence[Any], choices: Sequence[Choice], cells: Callable[[int], Sequence[str]]
) -> Roles:
    """Find the columns that were not chosen, or raise if that is a guess.

    `cells` gives a column's first values that are not blank, as text.
    """
    found = chosen_columns(names, choices)
    # A name such as watch_time does not make a column of times.
    durations = [
        i
        for i, name in enumerate(names)
        if re.search(r".time$", plain(name)) and are_numbers(cells(i)) and not are_times(cells(i))
    ]
    for role in (role for role in ROLES if role not in found):
        fitting = candidates(role, names, [*found.values(), *durations * (role == "time")])
        if len(fitting) > 1 or (not fitting and role in ("user", "item")):
            among = [names[i] for i in fitting] or list(names)
            none = f", or {role}=False" * (role not in ("user", "item"))
            raise ValueError(
                f"cannot tell which of the columns {among!s:.300} is the {role}; pass "
                f"{role}=NAME{none}"
            )
        found[role] = fitting[0] if fitting else None
    if found["rating"] is None and choices[2] is None:
        for i, name in enumerate(names):
            is_other = (
                i in found.values()
                or ID_ENDING.search(plain(name))
                or NO_RATING.search(plain(name))
            )
            if not is_other and are_numbers(cells(i)) and not are_times(cells(i)):
                raise ValueError(
                    f"cannot tell whether the column {name!r} is the rating; pass rating={name!r}, "
                    "or rating=False to count each row once"
                )
    is_count = found["rating"] is None or _is_among(
        plain(names[found["rating"]]), f"{COUNTS} amount"
    )
    return Roles.of(found, "sum" if is_count else None)
