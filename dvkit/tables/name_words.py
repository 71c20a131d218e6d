"""Splits the names of tables and columns into words, from which their purpose can be guessed.

Lists of words are regular expressions, such as `id|key`, and match whole words only.
"""

import re
from functools import cache

KEY_WORDS = "id|key|sk|pk|fk|uuid|guid|rowguid|code|number|num|no|nr|sku|ref|hk"
STAGING_WORDS = "stg|stage|staging|raw|tmp|temp|landing|src|backup|bak|old"
_LAYER_WORDS = f"dim|dimension|fact|fct|tbl|ref|lkp|lookup|mart|master|header|{STAGING_WORDS}"

_CASE_OR_DIGIT_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W\d_])(?=\d)")
# The look-behinds spare words such as paid, valid, hybrid, rowguid, monkey and candidate.
_UNSEPARATED_SUFFIX = re.compile(
    r"(?<=[a-z]{3})"
    r"((?<!pa)(?<!val)(?<!br)(?<![uo])id|(?<!mon)(?<!tur)key|nr|code|number|status|(?<!i)date)"
    r"(?![a-z])"
)
_PLURAL_ENDINGS = {"people": "person", "ies": "y", "(ss|us|x|ch|sh)es": r"\1", "(?<![su])s": ""}


@cache
def words(name: str) -> tuple[str, ...]:
    """`SalesOrderID`, `sales_order_id` and `sales_orderid` are all sales, order and id."""
    spaced = _CASE_OR_DIGIT_BOUNDARY.sub(" ", name).casefold()
    spaced = _UNSEPARATED_SUFFIX.sub(r" \1", spaced)
    return tuple(re.findall(r"[^\W_]+", spaced))


def has_word(name: str, choices: str) -> bool:
    """Whether the name holds one of the words or phrases."""
    return bool(re.search(rf"\b(?:{choices})\b", " ".join(words(name))))


def ends_with(name: str, choices: str) -> bool:
    return has_word(name, f"(?:{choices})$")


def is_key_like(name: str) -> bool:
    return ends_with(name, KEY_WORDS)


@cache
def entity_name(name: str) -> str:
    """What a table holds or a key points at: `category` for both `dw.dim_categories` and `CategoryID`."""
    parts = list(words(name.rpartition(".")[2]))
    while len(parts) > 1 and re.fullmatch(f"{_LAYER_WORDS}|[a-z]", parts[0]):
        parts.pop(0)
    if len(parts) > 1 and re.fullmatch(f"{KEY_WORDS}|{_LAYER_WORDS}", parts[-1]):
        parts.pop()
    return " ".join(map(_singular, parts))


def _singular(word: str) -> str:
    for plural, singular in _PLURAL_ENDINGS.items():
        if re.search(f"{plural}$", word):
            word = re.sub(f"{plural}$", singular, word)
            break
    # Both `warehouse` and `warehouses` must come out the same.
    return word.removesuffix("e") if word.endswith("use") else word
