"""The options that say how to read a table."""

from typing import Annotated

import typer

Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="A workbook's sheet, if several could be meant.")
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="A cell that means no value, such as -999. Repeatable."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="point or comma, if 1.234 could be either.")
]
DateFormat = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="Such as %d/%m/%Y, if dates are unclear.")
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. Repeatable.")
]
Categorical = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column, or the target, that holds labels. Repeatable."),
]
Numeric = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column, or the target, that holds amounts. Repeatable."),
]
