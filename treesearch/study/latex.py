"""A table as a LaTeX tabular that needs no packages."""

from treesearch.core.text import printable
from treesearch.study.tables import TextTable

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    # After the \\ that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


def latex(table: TextTable) -> str:
    def cell(text: str, row: int, column: int) -> str:
        marked = row >= 0 and column > 0 and text.endswith(("+", "-"))
        escaped = printable(text[:-1] if marked else text).translate(str.maketrans(_LATEX))
        shown = rf"\textbf{{{escaped}}}" if (row, column) in table.best else escaped
        # A mark hangs in the margin, so that the numbers stay in line.
        return shown + (rf"\rlap{{$^{{{text[-1]}}}$}}" if marked else "")

    header, *rows = (
        " & ".join(cell(text, row, column) for column, text in enumerate(cells)) + r" \\"
        for row, cells in enumerate((table.header, *table.rows), start=-1)
    )
    if table.summaries:
        rows.insert(-table.summaries, r"\hline")
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    comment = f"% {printable(table.title)}. {printable(table.note)}".rstrip()
    return "\n".join(
        [comment, opening, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )
