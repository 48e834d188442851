"""Tables in plain text, which `grep` and `cut` can read."""


def print_columns(rows: list[tuple[str, ...]]) -> None:
    """Print a table as plain text, one line for each row.

    Args:
        rows: The headings, and then the rows.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
