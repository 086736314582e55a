"""The usual names of columns, whatever their case and punctuation."""

import re
import unicodedata


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_PEOPLE = "user customer household visitor buyer shopper client member reviewer viewer listener reader "
_PEOPLE += "student player author editor account session uid"
_THINGS = "item product movie film book song track album artist article page video sku stock asin isbn "
_THINGS += "business venue game course repo paper post listing offer ad content iid"
# These tell two kinds of thing apart, but are too vague to choose a column by.
PEOPLE = _set(
    f"{_PEOPLE} actor person subscriber guest consumer cust usr learner borrower donor patron fan anonymous cookie"
)
THINGS = _set(
    f"{_THINGS} aid repository project show episode podcast playlist anime recipe restaurant hotel place poi brand "
    "category tag hashtag topic subreddit news story document doc url job lesson exercise question app merchant "
    "store shop upc ean gtin prod goods"
)

# Names of sources, with the names of destinations that go with them.
ENDS = [
    (_set(sources), _set(destinations))
    for sources, destinations in [
        (
            "src source from sender origin orig origh caller payer follower rater citing",
            "dst dest destination target tgt to receiver recipient resp resph callee payee followee ratee cited",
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
CHANGES = _set("op operation change changetype")
KINDS = CHANGES | _set(
    "event eventtype eventname type action behavior behaviour behaviortype kind interaction"
)
# Values that are types of event or platforms, and so no ids.
EVENT_TYPES = _set(
    "view click like star read buy purchase cart rate play follow share pv get post web mob app"
)
MEASURES = _set("rating weight score count amount value quantity label index idx row unnamed0 price status")
_WRAPPERS = _set("data payload event body message value record after properties events items products")
_FILLER = _set("id node name ip addr address code key no number vertex")
_QUALIFIERS = _FILLER | _set(
    "sk uuid guid hash pseudo title login email token idx index ref num nr slug path"
)
_PEERS = _set(
    "friend contact peer partner neighbor neighbour other follows followed mentioned trustee coauthor"
)
_ANONYMOUS = re.compile(r"anon|pseudo|cookie|device|visitor|guest|client|session")
_TYPE = re.compile(
    r":(token|float|token_seq|float_seq|int|long|double|string|date|datetime)$"
)  # RecBole, Neo4j
_BIRTH = re.compile(r"birth|^dob$|^born")
_ATTRIBUTE = re.compile(
    rf"sign(ed)?up|hire|regist|join|since|enrol|expir|release|publi|launch|first(seen|touch|visit)|last(login|seen)"
    rf"|^({'|'.join(sorted(_set(_PEOPLE + ' ' + _THINGS) - {'session', 'post', 'page'}))})(creat|open|add|updat)"
)


def words(name: str) -> list[str]:
    name = _TYPE.sub("", name)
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
            if end in ENDS[0][0] | ENDS[0][1] and other in ENDS[1][0] | ENDS[1][1] | {
                "email",
                "host",
                "station",
            }:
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


def is_part_of_a_date(name: str) -> bool:
    return time_rank(name) is not None or squeezed(name) in ("dt", "ds", "hour", "hr", "y", "m", "d", "h")


def is_birth_date(name: str) -> bool:
    return bool(_BIRTH.search(squeezed(name)))


def dates_a_node(name: str) -> bool:
    """Whether a date is about a user or an item, as `signup_date` is, rather than about an event."""
    return bool(_ATTRIBUTE.search(squeezed(name)))


def is_anonymous_id(name: str) -> bool:
    return bool(_ANONYMOUS.search(squeezed(name))) and words(name)[-1].endswith("id")


def are_two_kinds(first: str, second: str) -> bool:
    """Whether one name is of people and the other of things, as `user_pseudo_id` and `clicked_article` are."""
    nouns = {stem(first), stem(second)}
    for name in (name for name in (first, second) if stem(name) not in PEOPLE | THINGS):
        noun = "".join([word for word in words(name) if word not in _QUALIFIERS][-1:])
        nouns |= {noun, noun.removesuffix("s"), noun.removesuffix("id")}
    return bool(nouns & PEOPLE and nouns & THINGS)


def are_one_kind(first: str, second: str) -> bool:
    """Whether the names are of two ends in one set of nodes, as `from` and `to` are."""
    stems = {stem(first), stem(second)}
    pairs = any(stems <= ends[0] | ends[1] for ends in ENDS) and stems != {"u", "i"}
    return pairs or bool(stems & (ENDS[0][0] | ENDS[0][1]) or _PEERS & {*words(first), *words(second)})
