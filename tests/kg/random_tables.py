"""Seeded tables of sound triples, in many shapes and with many kinds of label."""

import numpy as np

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]


def word(number):
    return "".join(_SYLLABLES[number // 60**at % 60] for at in range(3))


# Each spells an entity and a relation.
SPELLINGS = {
    "codes": ("e{}".format, "r{}".format),
    "codes and words": ("node_{}".format, lambda n: f"has {word(n)}"),
    "wikidata": ("Q{}".format, "P{}".format),
    "words": (lambda n: word(n).title(), lambda n: f"is_{word(n)}"),
    "small words": (word, lambda n: f"{word(n)}s"),
    "numbers": (str, str),
    "numbers and words": (str, word),
    "words and numbers": (word, str),
    "sparse numbers": (lambda n: str(n * 7919 % 1000003), lambda n: str(n * 31 + 5)),
    "iris": ("http://x.org/{}".format, lambda n: f"http://x.org/ns#{word(n)}"),
}
SHAPES = ("uniform", "skewed", "star in", "star out", "hubs", "chain", "tree", "two kinds", "dense")


def random_ids(shape, rows, random):
    entities = max(2, int(rows * random.choice([0.05, 0.3, 1, 3])))
    relations = int(random.choice([1, 2, 3, 5, 12, 30]))
    heads, tails = random.integers(entities, size=(2, rows))
    each, hub = np.arange(1, rows + 1), np.zeros(rows, int)
    heads, tails = {
        "uniform": (heads, tails),
        "skewed": random.zipf(1.5, (2, rows)) % entities,
        "star in": (each, hub),
        "star out": (hub, each),
        "hubs": (each + 4, tails % 4 * 97 % (rows + 4)),
        "chain": (each - 1, each),
        "tree": (each, each // 3),
        "two kinds": (heads, entities + tails // 3),
        "dense": (heads % 5, tails % 5),
    }[shape]
    kinds = random.zipf(1.3, rows) if random.random() < 0.5 else random.integers(99, size=rows)
    return np.stack([heads, kinds % relations, tails], 1)


def random_table(seed):
    """Return a description and the rows, of which there are 3 to 3,000."""
    random = np.random.default_rng(seed)
    shape, spelling = random.choice(SHAPES), random.choice(list(SPELLINGS))
    entity, relation = SPELLINGS[spelling]
    ids = random_ids(shape, int(3 * 1000 ** random.random() ** 1.5), random).tolist()
    return f"{shape}, {spelling}", [(entity(h), relation(r), entity(t)) for h, r, t in ids]
