"""The colours that Gmail accepts for a label."""

from mailward.errors import Invalid

_PALETTE = """
#000000 #434343 #666666 #999999 #cccccc #efefef #f3f3f3 #ffffff #fb4c2f #ffad47 #fad165 #16a766
#43d692 #4a86e8 #a479e2 #f691b3 #f6c5be #ffe6c7 #fef1d1 #b9e4d0 #c6f3de #c9daf8 #e4d7f5 #fcdee8
#efa093 #ffd6a2 #fce8b3 #89d3b2 #a0eac9 #a4c2f4 #d0bcf1 #fbc8d9 #e66550 #ffbc6b #fcda83 #44b984
#68dfa9 #6d9eeb #b694e8 #f7a7c0 #cc3a21 #eaa041 #f2c960 #149e60 #3dc789 #3c78d8 #8e63ce #e07798
#ac2b16 #cf8933 #d5ae49 #0b804b #2a9c68 #285bac #653e9b #b65775 #822111 #a46a21 #aa8831 #076239
#1a764d #1c4587 #41236d #83334c #464646 #e7e7e7 #0d3472 #b6cff5 #0d3b44 #98d7e4 #3d188e #e3d7ff
#711a36 #fbd3e0 #8a1c0a #f2b2a8 #7a2e0b #ffc8af #7a4706 #ffdeb5 #594c05 #fbe983 #684e07 #fdedc1
#0b4f30 #b3efd3 #04502e #a2dcc1 #c2c2c2 #4986e7 #2da2bb #b99aff #994a64 #f691b2 #ff7537 #ffad46
#662e37 #ebdbde #cca6ac #094228 #42d692 #16a765 #757575 #1e53b8 #007286 #7858c3 #c2185b #d93025
#54240e #633e04 #521d28 #202124 #083018
"""
NAMED = {
    "red": "#fb4c2f",
    "orange": "#ffad47",
    "yellow": "#fad165",
    "green": "#16a766",
    "teal": "#2da2bb",
    "blue": "#4a86e8",
    "purple": "#a479e2",
    "pink": "#f691b3",
    "brown": "#7a4706",
    "gray": "#999999",
    "black": "#000000",
    "white": "#ffffff",
}


def color_pair(color: str) -> tuple[str, str]:
    """Return the background that `color` names, and a text colour that can be read on it."""
    wanted = color.strip().lower().replace("grey", "gray")
    background = NAMED.get(wanted, wanted)
    if background not in _PALETTE.split():
        raise Invalid(
            f"Gmail has no label colour {color!r}.",
            f"Use one of {', '.join(NAMED)}, or a #rrggbb from Gmail's palette.",
        )
    red, green, blue = bytes.fromhex(background[1:])
    is_light = 0.299 * red + 0.587 * green + 0.114 * blue > 150
    return background, "#000000" if is_light else "#ffffff"
