"""The word classes that the grammar names. They are model-written, from general English."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FUNCTION_WORDS = {
    "DT": "a an the this these those each every another some any no both all either neither",
    "PRP": """i you he she it we they me him us them myself yourself himself herself itself
        ourselves themselves hers theirs ours yours""",
    "PRP$": "my your his her its our their",
    "WDT": "that which",
    "WP": "who whom what",
    "WP$": "whose",
    "WRB": "where when why how",
    "EX": "there",
    "CC": "and or but nor & /",
    "TO": "to",
    "MD": "could may might must shall should will would ca wo 'll 'd",
    "POS": "'s",
    "IN": """aboard about above across after against along alongside amid amidst among amongst
        around as at atop because before behind below beneath beside besides between beyond by
        despite down during except for from if in inside into like near of off on onto out outside
        over past since than though although through thru throughout toward towards under
        underneath unless until up upon via whether while whilst with within without""",
    "RB": """not n't very too so also just only almost quite rather together away here nearby
        outdoors indoors overhead alone apart ahead""",
    "CD": """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
        fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty hundred thousand""",
    "VBZ": "is has does",
    "VBP": "am are 're 'm 've",
    "VBD": "was were did",
    "VB": "be",
    "VBG": "being",
    "VBN": "been",
    ".": ". ! ?",
    ",": ",",
    ":": ": ; -- ...",
    "HYPH": "-",
    "-LRB-": "( [ {",
    "-RRB-": ") ] }",
    "''": "\" ' ` \u201c \u201d \u2018",
}
FUNCTION_TAGS = {word: tag for tag, words in _FUNCTION_WORDS.items() for word in words.split()}

SUBORDINATORS = _words("although as because if though unless until whether while whilst")
PARTICLES = _words("down off out up")
SINGULAR_DETERMINERS = _words("a an another each every one this")
SUBJECT_PRONOUNS = _words("i he she we they")
INDEFINITE_PRONOUNS = _words(
    """anybody anyone anything everybody everyone everything nobody nothing somebody someone
    something"""
)
BE = _words("am are be been being is was were 'm 're")

# After these, "to" starts a verb: "begins to laugh", but "walks to work".
TAKE_INFINITIVE = _words(
    """able about appears attempting attempts began begin beginning begins continues learning
    prepares preparing pretending ready seems start starting starts tries try trying waiting waits
    want wants"""
)
UNCHANGED_PARTICIPLES = _words("cut put set shut split spread")

COLOURS = _words(
    """beige black blond blonde blue brown crimson cyan golden gray green grey indigo magenta maroon
    mauve orange pink purple red scarlet tan teal turquoise violet white yellow"""
)
# The dictionary has these as nouns alone.
UNLISTED_ADJECTIVES = _words("matte")

# Usually nouns, but adjectives before another noun or adjective: "a giant pizza".
ATTRIBUTIVES = _words("giant half inflatable light plastic right round silver square")
# Adjectives that may follow their noun: "a bowl full of fruit", "with its mouth open".
POSTPOSITIVES = _words("asleep awake full open ready visible")

# Only an adjective or an adverb follows these, so "very chewy" needs no dictionary.
INTENSIFIERS = _words("extremely fairly overly pretty quite rather so too very")
# Adverbs before an adjective, though not elsewhere: "is much bigger".
DEGREE_WORDS = _words("far half least less more most much pretty way")
DEGREE_PHRASES = {
    ("a", "bit"): ("DT", "RB"),
    ("a", "little"): ("DT", "RB"),
    ("a", "lot"): ("DT", "RB"),
    ("kind", "of"): ("RB", "RB"),
    ("no", "longer"): ("RB", "RB"),
    ("sort", "of"): ("RB", "RB"),
}
# "Is ten feet tall".
MEASURES = _words(
    """centimeters centimetres day days feet foot inch inches meter meters metre metres mile miles
    month months stories storeys week weeks yards year years"""
)

# "A group of men" is singular in form, and takes a verb of either number.
COLLECTIVES = _words(
    """band bunch couple crew crowd family flock group herd line lot number pack pair team trio"""
)

# Animate nouns. They help to decide whether "rides" is a verb, and which noun a participle is of.
PEOPLE = _words(
    """adult artist athlete baby batter bicyclist biker boarder boy bride catcher chef child
    climber cook couple cowboy crowd customer cyclist dad dancer daughter doctor driver dude family
    father female fisherman friend gentleman girl goalie groom group guitarist guy hiker individual
    infant jockey kid lady male man member mom mother motorcyclist musician officer others passenger
    pedestrian people performer person pitcher player policeman racer referee rider runner singer
    skateboarder skater skier snowboarder soldier son spectator student surfer swimmer teacher team
    teen teenager toddler tourist umpire vendor woman worker youth"""
) | _words("anyone everyone somebody someone")
ANIMALS = _words(
    """animal bear bird bull calf cat cattle cow deer dog duck eagle elephant giraffe goat goose
    gull horse kitten kitty lamb lion monkey owl parrot pig pigeon pony puppy seagull sheep swan
    zebra"""
)
ANIMATE = PEOPLE | ANIMALS

# Words in -ing that are usually nouns, as in "a brick building".
THINGS_IN_ING = _words(
    """awning bedding building ceiling clearing clothing dressing dwelling evening fencing flooring
    frosting icing landing lettering lighting morning opening outing painting pudding railing
    scaffolding seating siding topping wedding"""
)
UNMARKED_PLURALS = _words("cattle people police sheep")

# Readings that the dictionary lacks, or does not put first.
LEMMAS = {
    ("leaves", "noun"): "leaf",
    ("top", "noun"): "top",
    ("tops", "noun"): "top",
    ("remote", "noun"): "remote",
    ("more", "adj"): "more",
    ("most", "adj"): "most",
    ("chilies", "noun"): "chili",
    ("djing", "verb"): "dj",
    ("gel", "verb"): "gel",
    ("gels", "verb"): "gel",
    ("lay", "verb"): "lay",
    ("'s", "verb"): "be",
    ("thats", "verb"): "be",
    ("'re", "verb"): "be",
    ("'m", "verb"): "be",
    ("'ve", "verb"): "have",
    ("n't", "adv"): "not",
}
