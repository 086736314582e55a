"""The usual names of columns, whatever their case and punctuation."""

import re
import unicodedata


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_PEOPLE = "user customer household visitor buyer shopper client member reviewer viewer listener reader "
_PEOPLE += "student player author editor account session uid"
_THINGS = "item product movie film book song track album artist article page video sku stock asin isbn "
_THINGS += "business venue game course repo paper post listing offer ad content iid"
PEOPLE, THINGS = _set(_PEOPLE), _set(_THINGS)

# Names of sources, with the names of destinations that go with them.
ENDS = [
    (_set(sources), _set(destinations))
    for sources, destinations in [
        (
            "src source from sender origin orig caller payer follower rater citing",
            "dst dest destination target tgt to receiver recipient resp callee payee followee ratee cited",
        ),
        (_PEOPLE, _THINGS),
        ("u", "i v"),
        ("i", "j"),
        ("1 a user1 head", "2 b user2 tail"),
    ]
]
_CLEAR_ENDS = frozenset().union(*ENDS[0], *ENDS[1])
TIMES = _set("time timestamp ts datetime t eventtime unixtime unixts epoch tstamp when")
STEPS = _set("date snapshot step timestep tick period year month week day days")
KINDS = _set("event eventtype type action behavior behaviour behaviortype kind interaction")
MEASURES = _set("rating weight score count amount value quantity label index idx row unnamed0 price status")
_WRAPPERS = _set("data payload event body message value record after properties")
_FILLER = _set("id node name ip addr address code key no number vertex")


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def squeezed(name: str) -> str:
    """`Event Time`, `event_time` and `eventTime` are one name."""
    return "".join(words(name))


def _unwrapped(name: str) -> str:
    outer, _, inner = name.partition(".")
    return _unwrapped(inner) if inner and outer.lower() in _WRAPPERS else name


def stem(name: str) -> str:
    """What a column of ids names: `user` for `UserID`, and `from` for `from_account`."""
    parts = [word for word in words(_unwrapped(name)) if word not in _FILLER]
    if len(parts) == 2 and not name.isdecimal():
        for end, other in (parts, parts[::-1]):
            if end in ENDS[0][0] | ENDS[0][1] and other in PEOPLE | THINGS | {"email", "host", "station"}:
                return end
    whole = "".join(parts)
    short = re.sub(r"(node)?(id|name|code|ip)$", "", whole)
    return short if len(short) > 1 and any(short in ends for pair in ENDS for ends in pair) else whole


def is_known(name: str) -> bool:
    """Whether a cell reads like the name of an end or of the time. A lone letter may as well be an id."""
    return stem(name) in _CLEAR_ENDS or time_rank(name) is not None


def time_rank(name: str) -> int | None:
    """0 for a name that means the time, 1 for a step, 2 for one that only mentions time, as `ship_date`."""
    whole = squeezed(re.sub(r"[(\[（].*", "", _unwrapped(name)))
    if whole in TIMES or whole in STEPS:
        return int(whole in STEPS)
    parts = words(name)
    mentions = {"time", "timestamp", "ts", "date", "datetime", "created"} & set(parts) or parts[-1:] == ["at"]
    return 2 if mentions or whole.endswith(("time", "date", "timestamp")) else None


def are_two_kinds(first: str, second: str) -> bool:
    stems = {stem(first), stem(second)}
    return bool(stems & PEOPLE and stems & THINGS)
