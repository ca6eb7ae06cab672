"""What finding themes needs to know of English. Nothing here belongs to any one subject."""

import re

LEADS = frozenset("on off no not out in".split())  # noqa: SIM905
"""Small words that make a fixed phrase with the next: "on hold", "not working"."""

FILLERS = LEADS | frozenset(
    """
    a about above after again against ago all almost already also although always am an and another
    any anybody anymore anyone anything anyway anywhere are aren't around as at away back be because
    been before being between both but by can can't cannot cant could couldn't did didn't didnt do
    does doesn't doesnt doing don't done dont down due during each either else enough even ever
    every everybody everyone everything few for from further had hasn't has have haven't havent
    having he he's her here hers him his how however i i'd i'll i'm i've if im instead into is isn't
    isnt it it's its itself ive just least less let let's like many may maybe me might mine more
    most much must my myself never next nobody none nor nothing now of often once one only or other
    others our ours over own per quite rather really same she she's should shouldn't since so some
    somebody somehow someone something soon still such than that that's thats the their them then
    there there's these they they're they've this those though through till to too under unless
    until up upon us very via was wasn't we we'll we're we've well were weren't what what's whats
    when where whether which while who whole why will with within without won't wont would wouldn't
    y'all yall yet you you'd you'll you're you've your youre yours yourself
    two three four five six seven eight nine ten half twice second third last
    amp b4 bc btw dm fyi gt hey hi hello lmao lol lt nope oh ok okay omg please pls plz rt smh thru
    ugh ur wow wtf yeah yep yes absolutely actually apparently clearly completely currently
    definitely especially extremely finally honestly literally obviously probably seriously totally
    thank thanks thx sorry sarcasm sarcastic
    came come comes coming gave get gets getting give given gives giving go goes going gone gonna
    got gotten keep keeps kept knew know made make makes making need needed needs put said saw say
    saying says see seem seems seen take taken takes taking tell telling tells think thought told
    took tried try trying use used using want wanted wants went wanna guess
    """.split()  # noqa: SIM905
)
"""Never part of a theme."""

VAGUE = frozenset(
    """
    second minute min hour hr day week month year time today tonight tomorrow yesterday morning
    afternoon evening night am pm monday tuesday wednesday thursday friday saturday sunday later
    thing stuff way lot bit people person guy folk man life point reason kind sort part place fact
    issue problem experience company business situation matter idea number
    good great best better nice awesome amazing fantastic wonderful perfect excellent brilliant
    lovely love glad happy fun cool sure right real big new old long first able
    bad worse worst awful terrible horrible poor ridiculous unacceptable pathetic disgusting absurd
    disappoint disappointment frustrate frustration annoy angry upset sad unhappy hate suck fail
    failure joke shame stupid crazy mess nightmare fuck fuckin shit shitty damn crap hell bullshit
    ask help look feel find mean happen start stop leave left hear hope wish understand expect
    care fix sent send sit spend spent show work turn believe deal miss offer read receive remember
    dear funny info wrong
    """.split()  # noqa: SIM905
)
"""These say how long, or how bad, but not what. One may only qualify a theme's own word."""

_DOUBLED = re.compile(r"([bdglmnprt])\1$")


def forms(word: str) -> list[str]:
    """The word with its likely endings. A form that is no word does no harm."""
    if word in FILLERS or not word.isalpha():
        return [word]
    if root := re.fullmatch(r"(.{2,}[^e])(?:ed|ing)", word):
        bases = {root[1], root[1] + "e"}
        if _DOUBLED.search(root[1]):
            bases = {root[1], root[1][:-1]}
    elif plural := re.fullmatch(r"(.{2,}(?:ss|x|ch|sh))es|(.{2,}[^sui])s", word):
        bases = {plural[1] or plural[2]}
    else:
        bases = {word}
    bases = {re.sub("ie?$", "y", base) if base != word else base for base in bases}
    return sorted({word, *(form for base in bases for form in _endings(base))})


def _endings(base: str) -> list[str]:
    if re.search("[^aeiou]y$", base):
        return [base, base + "ing", base[:-1] + "ies", base[:-1] + "ied"]
    plural = base + ("es" if base.endswith(("s", "x", "ch", "sh")) else "s")
    stems = [base.removesuffix("e"), base + base[-1]]
    return [base, plural, *(stem + ending for stem in stems for ending in ("ed", "ing"))]
