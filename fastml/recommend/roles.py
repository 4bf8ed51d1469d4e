"""Tells which columns of a table are the user, the item, the rating and the time."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

ROLES = ("user", "item", "rating", "time")
COUNTS = (
    "quantity qty count counts n plays playcount listencount listens clicks views purchases units "
    "weight hours playtime 数量 次数"
)
# Each role's names, in tiers: a name of an earlier tier is taken before one of a later.
NAMES = {
    "user": [
        "user uid customer cust client member visitor reviewer buyer shopper account person "
        "listener "
        "player reader viewer critic profile rater 用户 客户 顾客 会员",
        "email name u",
    ],
    "item": [
        "item iid movie film product book isbn asin sku stock article song track artist game anime "
        "joke business place video show course recipe app 商品 物品 电影 产品",
        "title parentasin i",
    ],
    "rating": [
        "rating r score stars star overall rate grade vote value 评分 分数",
        COUNTS,
        "amount",
    ],
    "time": ["timestamp time ts datetime unixreviewtime 时间 时间戳", "date day 日期"],
}
ID_ENDING = re.compile(r"(?<=.)(ids?|no|nr|number|code|key|idx|index|uuid|编号|号)$")
NAME_ENDING = re.compile(r"(?<=.)(name|title|名称|名)$")
ENDINGS = {
    "rating": re.compile(r"(rating|score|stars)$"),
    "time": re.compile(r"(timestamp|time|date|datetime|edat|edon|时间|日期)(s|ms|utc)?$"),
}
NO_RATING = re.compile(r"^(id|index|row|unnamed\d*|)$|price|cost|total|year")

Choice = str | int | bool | None


class Roles(NamedTuple):
    """Each role's column, and the policy for repeats that the rating column's name suggests."""

    user: int
    item: int
    rating: int | None
    time: int | None
    policy: str | None


def plain(name: Any) -> str:
    """Return a name without its case, its punctuation, a unit in brackets or RecBole's `:type`."""
    name = re.sub(r":(token|float)$|\(.*\)|\[.*\]", "", str(name).casefold())
    return re.sub(r"[\W_]", "", name)


def tier(role: str, name: Any) -> float | None:
    """Return how well a name fits a role, with 0 as the best; or None if it does not."""
    name = plain(name)
    stems = {name: 0.0, name.removesuffix("s"): 0.0}
    if role in ("user", "item"):
        stems = {NAME_ENDING.sub("", name): 0.5, **stems, ID_ENDING.sub("", name): -0.5, name: 0}
    tiers = [
        level + shift
        for level, names in enumerate(NAMES[role])
        for stem, shift in stems.items()
        if stem in names.split()
    ]
    if role in ENDINGS and ENDINGS[role].search(name) and name not in COUNTS.split():
        tiers.append(len(NAMES[role]) - 2.5 * (role == "rating"))
    return min(tiers, default=None)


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
    tiers = {
        i: own
        for i, name in enumerate(names)
        if i not in taken and (own := tier(role, name)) is not None
    }
    return [i for i in tiers if tiers[i] == min(tiers.values())]


def roles_by_name(
    names: Sequence[Any], choices: Sequence[Choice], is_numeric: Callable[[int], bool]
) -> Roles:
    """Find the columns that were not chosen by their names, or raise if that is a guess."""
    found = chosen_columns(names, choices)
    for role in (role for role in ROLES if role not in found):
        fitting = candidates(role, names, list(found.values()))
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
            is_other = ID_ENDING.search(plain(name)) or NO_RATING.search(plain(name))
            if i not in found.values() and not is_other and is_numeric(i):
                raise ValueError(
                    f"cannot tell whether the column {name!r} is the rating; pass rating={name!r}, "
                    "or rating=False to count each row once"
                )
    is_count = found["rating"] is not None and (tier("rating", names[found["rating"]]) or 0) >= 1
    return Roles(*(found[role] for role in ROLES), "sum" if is_count else None)  # type: ignore[arg-type, call-arg]
