"""Keeping users' names as text in Markdown and LaTeX."""

import re
import unicodedata


def _greek_commands() -> dict[str, str]:
    commands = {}
    for capital in "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ":
        name = unicodedata.name(capital).split()[-1].replace("LAMDA", "LAMBDA")
        commands[capital] = rf"$\{name.title()}$"
        commands[capital.lower()] = rf"$\{name.lower()}$"
    # LaTeX has no command for those that look like Latin letters.
    return commands | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))


_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, [ and * would be read as its options
    "*": "{*}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    **_greek_commands(),
    "µ": r"$\mu$",
    "ς": r"$\varsigma$",
    "ϵ": r"$\epsilon$",
    "ϕ": r"$\phi$",
    "×": r"$\times$",
}


def markdown(text: str) -> str:
    """Underscores within a word and brackets that make no link are harmless as they are."""
    special = r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[]|^#"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def latex(text: str) -> str:
    """A letter that pdfLaTeX has no glyph for is written as its code point."""
    text = "".join(_LATEX.get(c, c if ord(c) < 0x180 else f"U+{ord(c):04X}") for c in text)
    text = re.sub(r"(?<=-)(?=-)", "{}", text)  # or two hyphens would become a dash
    return re.sub(r"(?<![\w=])-(?=\d)", "$-$", text)  # a minus sign
