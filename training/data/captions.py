"""Captions rewritten as people prompt: shorter, with class names, and with rarer words for colours."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from random import Random

from crdcgan.training.data.records import Record

from crdcgan.tokenizer import Tokenizer

# Pretrained word vectors place "scarlet" nearer to pink than to red, and "azure" near no colour, so these are taught.
SHADES = {
    "red": ("scarlet", "crimson", "ruby", "vermilion", "cherry", "carmine"),
    "yellow": ("golden", "gold", "lemon", "saffron"),
    "blue": ("azure", "cobalt", "sapphire", "cerulean", "navy"),
    "green": ("emerald", "jade", "lime"),
    "black": ("ebony", "jet", "inky", "onyx"),
    "white": ("ivory", "snowy", "pearl"),
    "brown": ("chocolate", "tawny", "chestnut", "umber"),
    "grey": ("gray", "slate", "ashen", "silver"),
    "orange": ("tangerine", "amber", "apricot"),
    "purple": ("violet", "lilac", "lavender", "mauve"),
    "pink": ("rosy", "magenta", "fuchsia"),
}
FUNCTION_WORDS = {"a", "an", "and", "are", "has", "have", "in", "is", "it", "of", "on", "that", "the", "this", "with"}
PROMPT_OPENINGS = ("a", "a", "a", "a", "", "the", "a photo of a", "a picture of a", "an image of a")
SUBJECT_SHARE = 0.5  # a word in this share of all captions names what the set is about
DOMINANT_SHARE = 0.45  # a colour with this share of a photo's colour words describes it alone
SHADE_CHANCE = 0.06


class CaptionMixer:
    """Draws one of a photo's captions or, with `share`, a prompt made from its captions and labels."""

    def __init__(self, records: Sequence[Record], share: float) -> None:
        self.share = share
        self.words = Tokenizer.from_vocabulary([]).words
        self.counts: Counter[str] = Counter()  # captions that hold each word
        for record in records:
            for caption in record.captions:
                self.counts.update(set(self.words(caption)))
        enough = SUBJECT_SHARE * sum(len(record.captions) for record in records)
        subjects = [
            w for w, count in self.counts.items() if count >= enough and w not in FUNCTION_WORDS | SHADES.keys()
        ]
        self.subject = max(sorted(subjects), key=self.counts.__getitem__, default="")
        self.labels = sorted({label for record in records for label in record.labels})

    def added_words(self) -> set[str]:
        """Words that only the rewritten captions may hold."""
        if not self.share:
            return set()
        shades = (shade for colour, shades in SHADES.items() if colour in self.counts for shade in shades)
        return set(self.words(" ".join([*self.labels, *shades, *PROMPT_OPENINGS])))

    def draw(self, record: Record, random: Random) -> str:
        caption = random.choice(record.captions)
        if not self.share:
            return caption
        if random.random() < self.share:
            rewrites = (self._by_colour, self._by_part, self._by_label, self._shortened)
            rewrite = random.choices(rewrites, weights=(4, 4, 3, 1))[0]
            caption = rewrite(record, caption, random) or caption
        return self._shaded(caption, random)

    def main_colours(self, record: Record) -> list[str]:
        """The one colour that dominates the photo's captions, or else the two most named."""
        mentions: Counter[str] = Counter()
        for text in record.captions:
            colours = [word for word in self.words(text.replace("gray", "grey")) if word in SHADES]
            mentions.update(colours + colours[:1])  # the first colour named is usually the main one
        top = mentions.most_common(2)
        return [colour for colour, _ in (top[:1] if top and top[0][1] >= DOMINANT_SHARE * mentions.total() else top)]

    def _by_colour(self, record: Record, caption: str, random: Random) -> str:
        if not (self.subject and (colours := self.main_colours(record))):
            return ""
        first, named = colours[0], " and ".join(colours)
        if random.random() < 0.05:
            named = ""
        elif random.random() < 0.15:
            named = named.replace(first, random.choice(SHADES[first]))
        return self.prompt(named, None, random) if named else f"{random.choice(PROMPT_OPENINGS)} {self.subject}"

    def phrases(self, record: Record) -> list[tuple[str, str]]:
        """Each colour in the photo's captions with the word after it, which mostly names a part."""
        excluded = FUNCTION_WORDS | SHADES.keys() | {self.subject}
        pairs = (pair for text in record.captions for pair in pairwise(self.words(text.replace("gray", "grey"))))
        return [(colour, part) for colour, part in pairs if colour in SHADES and part not in excluded]

    def prompt(self, colour: str, phrase: tuple[str, str] | None, random: Random) -> str:
        """Asks for the subject's colour, a part's, or both."""
        subject, opening = self.subject, random.choice(PROMPT_OPENINGS)
        part = f"{'' if phrase[1].endswith('s') else 'a '}{' '.join(phrase)}" if phrase else ""
        if colour:
            forms = [f"{opening} {colour} {subject}", f"this {subject} is {colour}"]
            return self._shaded(random.choice(forms) + (f" with {part}" if part else ""), random)
        return self._shaded(random.choice([f"this {subject} has {part}", f"a {subject} with {part}", part]), random)

    def _shaded(self, text: str, random: Random) -> str:
        return " ".join(
            random.choice(SHADES[word]) if word in SHADES and random.random() < SHADE_CHANCE else word
            for word in self.words(text)
        )

    def _by_part(self, record: Record, caption: str, random: Random) -> str:
        """A part whose colour is not the main one, since that is when people name a part."""
        main = self.main_colours(record)[:1]
        phrases = [phrase for phrase in self.phrases(record) if phrase[0] not in main]
        if not (phrases and self.subject):
            return ""
        rarity = [1 / (100 + self.counts[colour]) for colour, _ in phrases]  # or most would be black or white
        return self.prompt(random.choice(["", *main]), random.choices(phrases, rarity)[0], random)

    def _by_label(self, record: Record, caption: str, random: Random) -> str:
        if not record.labels or not (label := self.words(random.choice(record.labels))):
            return ""
        name = " ".join(label if random.random() < 0.7 else label[-1:])  # "song sparrow" or "sparrow"
        words = self.words(caption)
        if self.subject in words and random.random() < 0.3:
            return " ".join(name if word == self.subject else word for word in words)
        return f"{random.choice(PROMPT_OPENINGS)} {name}"

    def _shortened(self, record: Record, caption: str, random: Random) -> str:
        words = self.words(caption)
        ends = [position for position, word in enumerate(words) if word in ("and", "with") and position >= 4]
        return " ".join(words[: random.choice(ends)]) if ends else ""
